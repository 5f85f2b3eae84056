// Merges one object over any number of inputs, one input after another. Each input is a label to
// the policy, but only the running result is kept.
#pragma once

#include "merge/formats/modules.h"
#include "merge/model/build_rules.h"

// What tells the code of a compilation. Reading an object file takes time, so that waits until
// there is another compilation to compare with.
typedef struct {
    Code *code;       // NULL if it is not known, or not yet
    char *notes_path; // where the compiler put the notes, or NULL
    bool is_read;
} CodeClue;

void code_clue_clear(CodeClue *clue);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CodeClue, code_clue_clear)

typedef Code *CodeReader(const char *notes_path, uint32_t stamp);

// The inputs' dumps that can be added to each other.
typedef struct {
    Layout *layout;
    Tally *tally;
    Tally *pending; // what the current input has given, if it cannot go straight into `tally`
    uint32_t stamp;
    GBytes *notes;    // with that stamp, or NULL
    uint64_t sources; // the hash that a Contribution has brought, or 0
    CodeClue clue;
    GPtrArray *moves; // of TreeMove, between the checkouts that were added
    int64_t first_dump, last_dump;
    const char *input; // the first input that had this variant
} Variant;

typedef struct {
    Rules rules;
    GPtrArray *variants;
    CodeReader *read_code;
} Combined;

// The counts of one file, and what is known about them.
typedef struct {
    const Counts *counts;
    GBytes *notes;    // the very notes of its build, or NULL
    uint64_t sources; // their hash, as in NotesId, or 0 if it is not known
    int64_t time;
    const char *input; // It must outlive the Combined.
    uint64_t weight;
    CodeClue *clue;
} Contribution;

Combined *combined_new(Rules rules, CodeReader *read_code);
void combined_free(Combined *combined);

// False if notes would tell nothing new about these counts, so that they need not be read.
bool combined_wants_notes(const Combined *combined, const Counts *counts);

// Whether these very notes are known to go with such counts, so that they need not be parsed.
bool combined_knows_notes(const Combined *combined, const Counts *counts, GBytes *notes);

// Whether the compiler's output, or else a stamp, shows some variant to be the same code.
bool combined_has_code(const Combined *combined, CodeClue *clue, uint32_t stamp);

// Whether some variant is certain to be from this very compilation.
bool combined_has_compilation(const Combined *combined, const Counts *counts);

// Add the counts of one input, all with the same weight, then end it. Under `peak`, the earlier
// input wins a tie.
void combined_add(Combined *combined, const Contribution *contribution);
void combined_end_input(Combined *combined, uint64_t weight);

// The variant that the `build` setting asks for, or NULL if there is none.
Variant *combined_choose(const Combined *combined);
GBytes *combined_render(const Combined *combined, Variant *variant);
Module *combined_module(const Combined *combined, const Variant *variant);
