// Where a sampled program spent its time, and how often it called each function.
#pragma once

#include "merge/coverage/address_map.h"
#include "merge/formats/format.h"

typedef struct {
    uint32_t stretch;
    double seconds;
} TimedStretch;

typedef struct {
    double seconds;           // in its own code, and in what was inlined there
    uint64_t calls;           // from other functions
    uint64_t recursive_calls; // from itself, or from one of its parts to another
    bool ran;                 // as far as anything shows
} TimedRoutine;

typedef struct {
    const AddressMap *map;
    GArray *stretches;      // of TimedStretch, for those with samples, rising
    TimedRoutine *routines; // for each of the map
    double seconds;         // also those outside any routine
    uint64_t calls;         // without the recursive ones
} Timing;

// For a format that counts addresses. A sample that may lie in several stretches is shared out.
Timing timing_of(const AddressMap *map, const Tally *tally);
void timing_clear(Timing *timing);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Timing, timing_clear)

// The same as Timing.seconds.
double tally_seconds(const Tally *tally);

// For samples whose program is not at hand: each address that has counts is a routine, such as
// "0x1189".
AddressMap *timing_bare_map(const Tally *tally);

// NOLINTBEGIN(bugprone-macro-parentheses)
#define FOR_EACH_TIMED(timed, timing)                                                         \
    for (const TimedStretch *timed = (const TimedStretch *)(void *)(timing)->stretches->data; \
         timed && timed < (const TimedStretch *)(void *)(timing)->stretches->data +           \
                              (timing)->stretches->len;                                       \
         timed++)
// NOLINTEND(bugprone-macro-parentheses)
