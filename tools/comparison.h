// Compares two profiles, object by object and function by function.
#pragma once

#include "merge/compare.h"
#include "tools/profile_pairs.h"
#include "tools/ranking.h"

// What became of an object or function in the second profile.
typedef enum {
    CHANGE_GAINED, // it ran there only
    CHANGE_LOST,
    CHANGE_HOTTER, // its count changed, and it has a larger share of all counts
    CHANGE_COLDER,
    // These are for functions of objects that were built differently.
    CHANGE_CALLS, // called another number of times
    CHANGE_SAME_CALLS,
    CHANGE_ONE_BUILD, // it ran, and the other build does not have it
    CHANGE_UNKNOWN,   // its counters mean other things, and no notes tell its calls
    CHANGE_COUNT,
} Change;

typedef struct {
    EntryPair pair;
    Differences differences; // 0 for an object that is equal, or in one profile only
    uint64_t arcs[2];
    double overlap;
    GBytes *images[2]; // held while they may differ
} ComparedObject;

typedef struct {
    Ranking best;
    atomic_uint_fast64_t count;
} Changes;

typedef struct {
    const Profile *profiles[2];
    const NotesIndex *notes;
    ComparedObject *objects;
    uint32_t object_count;
    uint64_t arcs[2], runs[2];
    double overlap;
    bool equal; // in everything but stamps
    Changes object_changes[CHANGE_CALLS], function_changes[CHANGE_COUNT];
} Comparison;

// Keeps the `top` largest changes of each sort. Names damaged files and returns -errno if there are
// any. Clear `comparison` either way.
int comparison_run(Comparison *comparison, const Profile *first, const Profile *second,
                   const NotesIndex *notes, uint64_t top);

void comparison_clear(Comparison *comparison);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Comparison, comparison_clear)
