// The histogram of a program's arc counters, from which GCC 4.8 to 8 take the count that makes code
// hot. It does not say which counter is which, so two are added rank by rank.
#pragma once

#include "merge/base/base.h"

enum { BUCKETS_MAX = 252 };

typedef struct {
    uint64_t counters, smallest, sum;
} Bucket;

// Start from {0}. Only the buckets that hold counters are listed, the hottest first.
typedef struct {
    uint32_t length;
    Bucket buckets[BUCKETS_MAX];
} Histogram;

// Each power of two has four buckets. A bucket's place in a file follows from its smallest count.
uint32_t histogram_place(uint64_t count);

// The figures of `bucket` must be at most COUNT_MAX. It is quickest if the hottest come first.
void histogram_insert(Histogram *histogram, Bucket bucket);

// This gives what the runtime does. It rounds, so the result depends on the order of additions.
void histogram_add(Histogram *histogram, const Histogram *other);
void histogram_multiply(Histogram *histogram, uint64_t weight);

// An estimate of what was added to `part` to give `histogram`.
void histogram_subtract(Histogram *histogram, const Histogram *part);

// The same counts, summed over fixed ranges of ranks. This is coarser, but adds without rounding.
typedef struct {
    uint32_t length;
    uint64_t sums[BUCKETS_MAX];
} RankSums;

void histogram_to_ranks(const Histogram *histogram, RankSums *ranks);

// Spreads the sums over the counters that the histogram has.
void histogram_from_ranks(Histogram *histogram, const RankSums *ranks);
