// Finds what in one profile corresponds to what in another. Each result tells, for each item of the
// second, the index of its partner in the first, and the caller frees it.
#pragma once

#include "merge/formats/notes.h"

#define UNPAIRED UINT32_MAX

// Pairs object names, mangled or not. If no two are the same, the tree has moved, and they pair by
// the longest ending that leaves no doubt.
uint32_t *pair_paths(const GPtrArray *first, const GPtrArray *second);

// Pairs functions by name where both notes have one, and otherwise by key. Notes may be NULL.
uint32_t *pair_functions(const Layout *first, const Notes *first_notes, const Layout *second,
                         const Notes *second_notes);

// Whether the counters of two functions mean the same: equal control flow, and as many counters of
// each kind.
bool functions_agree(const Layout *a, const Function *x, const Layout *b, const Function *y);
