// How two sets of counts differ.
#pragma once

#include "merge/counts/counts.h"

// A bit for each Kind, and these.
enum { DIFFER_RUNS = KIND_COUNT, DIFFER_SUM_MAX, DIFFER_BUILD, DIFFERENCE_COUNT };
typedef uint32_t Differences;

const char *difference_name(unsigned bit);

// For records that mean the same in both. The order within a value list makes no difference,
// nor does a summary, which tells of other objects and of the order of runs.
Differences compare_records(const Counts *a, RecordRange x, const Counts *b, RecordRange y);

// A quick test: whether they agree in everything, even in stamps and the order of value lists.
bool counts_are_identical(const Counts *a, const Counts *b);

// What two functions that agree add to the overlap of their profiles, whose arc counters sum to the
// totals: for each counter, the smaller of its two shares.
double arcs_overlap(ArcCounters a, uint64_t total_a, ArcCounters b, uint64_t total_b);

static inline double share_of(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}
