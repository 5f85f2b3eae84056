// What one compilation made, without its path, stamp and date. Two of these tell which functions an
// edit has changed, and so which counts still hold.
#pragma once

#include "merge/base/wire.h"
#include "merge/formats/notes.h"

typedef struct {
    uint64_t name; // a hash, as are the last three
    uint64_t key;
    uint32_t line_checksum, cfg_checksum;
    uint32_t counters; // 0 if the compiler dropped the function after it wrote the notes
    uint32_t graph;
    uint32_t text;    // 0 if it is not known
    uint32_t machine; // of all its parts and clones, without the numbers of source lines
} CodeFunction;

// A variable, or code that has no counters.
typedef struct {
    uint64_t name;
    uint32_t content;
    bool may_vanish; // It is there only while some function needs it.
} CodeDatum;

// It never changes once it is made.
typedef struct {
    uint64_t id; // tells it from any other that is not equal in every field
    const Dialect *dialect;
    uint32_t version;
    uint64_t whole;       // a hash of the object file's code and data; 0 if there was none to read
    bool notes_are_older; // The object file is from a compilation that wrote no notes.
    uint32_t function_count, datum_count, source_count;
    CodeFunction *functions; // in the order of the notes
    CodeDatum *data;         // sorted by name
    uint64_t *sources;       // a hash for each of Notes.sources; 0 if it is not known

    // Only for a module, whose sources are those of its Mapping; see module_code.h.
    uint64_t names_hash, mapping_checksum;
    bool has_newer_source; // One was edited before this was made, so its text is not known.
} Code;

// Gives one with room for that many items, all zero. Fill it, and then call code_seal.
Code *code_new(uint32_t functions, uint32_t data, uint32_t sources);
void code_seal(Code *code);

// Both take NULL.
Code *code_ref(const Code *code);
void code_unref(Code *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Code, code_unref)

void code_encode(const Code *code, GByteArray *out);
Code *code_decode(Wire *in); // NULL, with in->failed, if it is damaged

// Whether both are known well enough for the compiler's output to decide if they are the same. Each
// may be NULL.
static inline bool codes_are_comparable(const Code *a, const Code *b)
{
    return a && b && a->whole && b->whole;
}

// Whether some variable is gone or starts with other content. That can change any function's
// course.
bool code_data_changed(const Code *before, const Code *after);

// For codes that have no `whole`, the data are clues: the variables of the linked program, or the
// bytecode for LTO. This tells whether one differs. Here and below, each code may be NULL.
bool code_clues_differ(const Code *a, const Code *b);

// The same, or whether their programs show that some function differs.
bool codes_were_linked_otherwise(const Code *a, const Code *b);

#define FUNCTION_CHANGED UINT32_MAX

// For each function of `before`, its index in `after`, or FUNCTION_CHANGED. For codes that are not
// comparable, `same_sources` decides for all functions that are linked alike. The caller frees the
// result.
uint32_t *code_follow_functions(const Code *before, const Code *after, bool same_sources);

// Whether any function has counters, so that a program which links the object dumps it.
bool code_has_counters(const Code *code);
