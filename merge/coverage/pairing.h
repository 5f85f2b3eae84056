// Finds what in one profile corresponds to what in another. Each result tells, for each item of the
// second, the index of its partner in the first, and the caller frees it.
#pragma once

#include "merge/coverage/function_names.h"

#define UNPAIRED UINT32_MAX

// Pairs object names, mangled or not. If no two are the same, the tree has moved, and they pair by
// the longest ending that leaves no doubt.
uint32_t *pair_paths(const GPtrArray *first, const GPtrArray *second);

// Pairs functions by name where both have one, and otherwise by key.
uint32_t *pair_functions(const FunctionNames *first, const FunctionNames *second);

// Whether the counters of two functions mean the same: equal control flow, and as many counters of
// each kind.
bool functions_agree(const Layout *a, const Function *x, const Layout *b, const Function *y);
