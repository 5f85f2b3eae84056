// Up to GCC 8, a file has a summary for each program that links the object. Together they are the
// object's KIND_SUMMARY record, and this is its arithmetic.
#pragma once

#include "merge/counts/dialect.h"
#include "merge/formats/gcov/histogram.h"

// The figures are stored, in this order.
typedef struct {
    uint64_t checksum, counters; // These two identify the program.
    uint64_t runs;
    uint64_t sum_all;          // of all its arc counters
    uint64_t run_max, sum_max; // the largest and the sum of each run's hottest count
} ProgramFigures;

typedef struct {
    ProgramFigures figures;
    Histogram histogram;
    RankSums ranks; // Files lack them. While there are none, they follow from the histogram.
} Program;

// Makes it one without a histogram. It is too large to be zeroed for each dump.
static inline void program_start(Program *program, ProgramFigures figures)
{
    program->figures = figures;
    program->histogram.length = program->ranks.length = 0;
}

// A summary is built in an array of uint64_t.
GArray *programs_new(void);
void programs_append(GArray *programs, const Program *program);
uint64_t *programs_finish(GArray *programs);

// Reads the program at `*at`, which starts as 0, and moves on. False at the end, or at damage.
bool programs_next(const uint64_t *summary, size_t *at, Program *program);

extern const SummaryRules program_rules;
