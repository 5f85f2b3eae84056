// Small GCC 12 profiles that a test spells out, so that it can work out the results by hand.
#pragma once

#include "tests/unit/support.h"

// It has two arc counters and, if `calls` is not 0, one site of indirect calls.
typedef struct {
    uint32_t key, cfg_checksum;
    uint64_t arcs[2];
    uint64_t target, calls;
} MadeFunction;

typedef struct {
    uint32_t stamp, runs, sum_max;
    MadeFunction functions[4]; // They end at the first whose key is 0.
} MadeObject;

// The image lasts as long as the test program.
Counts made_up(MadeObject object);

// Checks both arc counters of one function.
void assert_arcs(const Counts *counts, uint32_t function, uint64_t first, uint64_t second);
