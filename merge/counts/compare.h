// How the counts of two dumps differ.
#pragma once

#include "merge/counts/counts.h"

// A bit for each Kind, and these.
enum { DIFFER_RUNS = KIND_COUNT, DIFFER_SUM_MAX, DIFFER_BUILD, DIFFERENCE_COUNT };
typedef uint32_t Differences;

const char *difference_name(unsigned bit);

// For functions that agree. The order within a value list makes no difference.
Differences compare_functions(const Dump *a, const Function *x, const Dump *b, const Function *y);

// What two functions that agree add to the overlap of their profiles, whose arc counters sum to the
// totals: for each counter, the smaller of its two shares.
double arcs_overlap(DumpArcs a, uint64_t total_a, DumpArcs b, uint64_t total_b);

static inline double share_of(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}
