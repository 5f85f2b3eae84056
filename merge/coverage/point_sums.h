// A count for each of many points, of which few are not zero. Taking those costs little.
#pragma once

#include "merge/base/base.h"

enum { POINTS_PER_WORD = 64 };

typedef struct {
    uint64_t *counts;
    uint64_t *is_set; // a bit for each
} PointSums;

static inline PointSums point_sums_new(uint32_t points)
{
    return (PointSums){g_new0(uint64_t, points + 1),
                       g_new0(uint64_t, points / POINTS_PER_WORD + 1)};
}

static inline void point_sums_clear(PointSums *sums)
{
    g_clear_pointer(&sums->counts, g_free);
    g_clear_pointer(&sums->is_set, g_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PointSums, point_sums_clear)

static inline void point_sums_add(PointSums *sums, uint32_t point, uint64_t count)
{
    sums->counts[point] = count_add(sums->counts[point], count);
    sums->is_set[point / POINTS_PER_WORD] |= (uint64_t)(count != 0) << point % POINTS_PER_WORD;
}

// Moves `point` to the next one before `end` that has a count, and takes that. 0 if there is none.
static inline uint64_t point_sums_take(PointSums *sums, uint32_t *point, uint32_t end)
{
    while (*point < end) {
        uint64_t *word = &sums->is_set[*point / POINTS_PER_WORD];
        const uint64_t ahead = *word >> *point % POINTS_PER_WORD;
        *point +=
            ahead ? (uint32_t)__builtin_ctzll(ahead) : POINTS_PER_WORD - *point % POINTS_PER_WORD;
        if (!ahead || *point >= end)
            continue;
        *word &= ~(UINT64_C(1) << *point % POINTS_PER_WORD);
        const uint64_t count = sums->counts[*point];
        sums->counts[*point] = 0;
        return count;
    }
    return 0;
}
