// Finds the runs whose `sum_max` has wrapped, so that a view can show the largest value instead.
//
// In each run, GCC adds the program's hottest counter to the `sum_max` of all its objects, and
// keeps only 32 bits. The compiler takes its threshold for hot code from what is left. The object
// that has the counter gives the wrap away. The program's other objects are known by having the
// very same runs and `sum_max` under that label.
#pragma once

#include "merge/model/policy.h"

// Whether counts with this `sum_max` cannot have a counter as large as `hottest`. Small counts are
// left alone: a process that dumps several times adds to `sum_max` only once.
bool sum_max_has_wrapped(const Dialect *dialect, uint64_t sum_max, uint64_t hottest);

static inline void sum_max_repair(Totals *totals)
{
    totals->sum_max = MAX(totals->sum_max, UINT32_MAX);
}

Wraps *wraps_new(void);
void wraps_free(Wraps *wraps);

// Call it for each object, and again when that has changed. `id` is any number that tells it from
// the others. `object` is NULL for one that is gone.
void wraps_update(Wraps *wraps, uint64_t id, const Object *object);

// `wraps` may be NULL in both. The second tells whether that label's runs of the build have
// wrapped.
bool wraps_any(const Wraps *wraps);
bool wraps_include(const Wraps *wraps, const Build *build, LabelId label);
