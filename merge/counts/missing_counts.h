// Proves from the files alone that a profile lacks counts.
//
// In each run, GCC adds the value of the program's hottest counter to the `sum_max` of all its
// objects. If the counters of the whole profile are too small to have given some `sum_max`, then
// the object that held them has lost them, or is not in the profile. Run counts prove nothing:
// programs may share any objects, even their `main`.
#pragma once

#include "merge/counts/survey.h"

// The object with a `main` whose hottest counts are missing, or NULL. Of several, the one with the
// most runs. Surveys without a compiler are skipped.
const CountsSurvey *missing_counts_prove(const CountsSurvey *surveys, uint32_t count);

// Marks the objects that must have held those counts, unless several explanations are left. Returns
// whether it marked any.
bool missing_counts_locate(const CountsSurvey *surveys, uint32_t count, const CountsSurvey *program,
                           bool *lost);
