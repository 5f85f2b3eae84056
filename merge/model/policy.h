// Derives what a view shows of an object: which build, and which combination of its tallies.
//
// Arc counters cover only some edges, and readers derive the rest. Any combination that is not a
// whole-number sum of whole functions breaks that flow, so every policy here is such a sum.
#pragma once

#include "merge/model/build_rules.h"
#include "merge/model/object.h"
#include "merge/model/settings.h"

typedef struct Balance Balance;
typedef struct Staleness Staleness;
typedef struct Wraps Wraps;

// How a view looks at objects.
typedef struct {
    const Settings *settings;
    const Labels *labels;
    const Balance *balance;     // If it is NULL, `balanced` weighs like `sum`.
    LabelId only_label;         // that label alone, unweighted; or NO_LABEL
    const Staleness *staleness; // If it is NULL, an edit hides counts only in its own object.
    const Wraps *wraps;         // If it is NULL, a `sum_max` that has wrapped stays so.
} Viewpoint;

// Valid until the object or the settings change.
typedef struct {
    const Object *object;
    Viewpoint viewpoint;
    Rules rules;
    const Build *build;   // NULL if no counts go with the current code
    const NotesId *notes; // NULL if there are none
    const Code *code;     // NULL if it is not known
    uint32_t stamp;
    bool alone; // No other build is added.
} Choice;

Choice policy_choose(const Viewpoint *viewpoint, const Object *object, const char *path);

// One build as it was dumped, whatever the settings.
Choice policy_choose_build(const Viewpoint *viewpoint, const Object *object, const Build *build);

// Whether the object has counts from another compilation than its notes, or its other counts. If
// not, a viewpoint's staleness makes no difference.
bool object_was_recompiled(const Object *object);

// What is shown. It has no layout.
Compilation choice_compilation(const Choice *choice);

// The compilation that an earlier build's counts are judged by. That is the one that is shown,
// except for a module, where each build follows its own binary.
Compilation choice_successor(const Choice *choice, const Build *build);

// Whether the label ran something in this build that has changed since; see succession.h.
bool choice_spoils(const Choice *choice, const Build *build, LabelId label);

// Whether the settings let counts move to the new build after an edit.
bool choice_follows_code(const Choice *choice);

// Whether the counts of this build are added to what is shown as they are, and whether they are
// added in any way. Either way, some labels may be left out; see the third.
bool choice_adds(const Choice *choice, const Build *build);
bool choice_includes(const Choice *choice, const Build *build);
bool choice_shows_label(const Choice *choice, const Build *build, LabelId label);

// Whether there is a file: some build is shown, and some label in it.
bool choice_has_counts(const Choice *choice);

// Visits the tallies that make up the file, with their weights before balancing.
typedef void TallyVisitor(const Build *build, const StoredTally *stored, uint64_t weight,
                          void *context);
void choice_each_tally(const Choice *choice, TallyVisitor *visit, void *context);

// The same weight with the factor of `balanced`.
uint64_t choice_multiplier(const Choice *choice, LabelId label, uint64_t weight);

// Whether nothing is to tell when the object was compiled: the setting asks for that, and no notes
// need the stamp.
bool choice_is_reproducible(const Choice *choice);

// The stamp in the file, which is `stamp` unless the choice is reproducible.
uint32_t choice_file_stamp(const Choice *choice);

// The shown layout with the placeholders filled that an added build can fill, or NULL. Takes out of
// `choice` the other builds if they disagree on what a placeholder stands for.
Layout *choice_fullest_layout(Choice *choice);

// The counts that a view shows.
typedef struct {
    Tally *tally;
    Layout *layout; // It is set only if the tally needs a layout that no build has.
} Merged;

// These need choice_has_counts. They give the same as a tally, as counts to read, and as a file.
Merged choice_merge(const Choice *choice);
void choice_read(const Choice *choice, Counts *counts);
GBytes *choice_render(const Choice *choice);

// The file for a place where programs add to it. It keeps the stamp if they would overwrite
// another.
GBytes *choice_render_for_runtime(const Choice *choice);

void merged_clear(Merged *merged);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Merged, merged_clear)
