// Compares two profiles, object by object and function by function.
#pragma once

#include "merge/counts/compare.h"
#include "tools/inspect/ranking.h"
#include "tools/profile/profile_pairs.h"

// What became of an object or function in the second profile.
typedef enum {
    TREND_GAINED, // It ran there only.
    TREND_LOST,
    TREND_HOTTER, // Its count changed, and it has a larger share of all counts.
    TREND_COLDER,
    // These are for functions of objects that were built differently.
    TREND_CALLS, // It was called another number of times.
    TREND_SAME_CALLS,
    TREND_ONE_BUILD, // It ran, and the other build does not have it.
    TREND_UNKNOWN,   // Its counters mean other things, and no notes tell its calls.
    TREND_COUNT,
} Trend;

typedef struct {
    EntryPair pair;
    Differences differences; // 0 for an object that is equal, or in one profile only
    uint64_t arcs[2];
    double overlap;
    HeldCounts held[2]; // between the two passes, unless they are identical
    bool identical;
} ComparedObject;

typedef struct {
    Ranking best;
    atomic_uint_fast64_t count;
} Trends;

typedef struct {
    const Profile *profiles[2];
    const NotesIndex *notes;
    ComparedObject *objects;
    uint32_t object_count;
    uint64_t arcs[2], runs[2];
    double overlap;
    bool equal; // They agree in everything but stamps.
    Trends object_trends[TREND_CALLS], function_trends[TREND_COUNT];
} Comparison;

// Keeps the `top` largest changes of each sort. Names damaged files and returns -errno if there are
// any. Clear `comparison` either way.
int comparison_run(Comparison *comparison, const Profile *first, const Profile *second,
                   const NotesIndex *notes, uint64_t top);

void comparison_clear(Comparison *comparison);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Comparison, comparison_clear)
