// The functions of two sampled profiles, paired by name, whatever builds they are of.
#pragma once

#include "tools/samples/sampled_profile.h"

// What one profile shows of a function. Where several hold, the last counts.
typedef enum {
    PRESENCE_UNKNOWN, // It has no counts, and no debug information tells whether it was inlined.
    PRESENCE_ABSENT,  // The build has no code for it.
    PRESENCE_NOT_RUN,
    PRESENCE_INLINED, // into a function that ran
    PRESENCE_RAN,
    PRESENCES,
} Presence;

typedef struct {
    Presence presence;
    double seconds, variance;
    uint64_t calls;
    const Routine *host; // the busiest function that it was inlined into, or NULL
    double host_seconds;
} PairedSide;

typedef struct {
    const SampledProgram *program; // These two name it.
    const Routine *routine;
    PairedSide sides[2];
} PairedFunction;

// Gives a PairedFunction for each that ran, with code of its own, in either profile. The time in
// an inlined copy counts for that function if it is one of them, and if both profiles can tell.
GPtrArray *time_pairs(const SampledProfile *const profiles[2]);
