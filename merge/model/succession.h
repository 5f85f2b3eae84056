// What is left of a build's counts after its object was compiled again from other code or in
// another place. The counts of an unchanged function move to that function in the new build. A
// tally in which a changed function ran is *spoiled*: nothing of it can be trusted, since the run
// may now go otherwise.
//
// The answers are remembered in the build, so only one thread at a time may ask about an object.
#pragma once

#include "merge/model/build_rules.h"
#include "merge/model/object.h"

// Whether any counts of the build can move to `to`, whose layout is not needed.
bool succession_is_possible(const Build *build, Compilation to);

// Whether the label's tallies in the build are spoiled. If succession is not possible, all are.
bool succession_spoils(const Build *build, Compilation to, LabelId label);

// The labels for which that holds, sorted. It may also name some whose tallies are gone.
const GArray *succession_spoiled_labels(const Build *build, Compilation to);

// Adds `counts`, which have the build's layout, to `sum`, which has a layout of `to`.
void succession_carry(const Build *build, Compilation to, const Tally *counts, Tally *sum);

// The layout that `to` will dump, as far as its notes and an earlier build tell.
Layout *succession_expected_layout(const Build *build, Compilation to);

// Why tallies are spoiled.
typedef enum {
    CHANGE_UNKNOWN, // Object files or notes are missing, or the compiler is another.
    CHANGE_DATA,
    CHANGE_FUNCTIONS,
} ChangeKind;

// Unless it is NULL, `keys` gets the key in the build of each changed function that the label ran.
ChangeKind succession_explain(const Build *build, Compilation to, LabelId label, GArray *keys);

void succession_free(Succession *succession);
