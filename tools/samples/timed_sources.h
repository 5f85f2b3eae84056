// Samples in the form of coverage, for the heat view of a report. A line's count is its time in
// microseconds, and a function's is its calls. Each function has one branch, which holds its time.
// There are only points that have counts.
#pragma once

#include "merge/coverage/covered_file.h"
#include "tools/samples/sampled_profile.h"

#define COUNTS_PER_SECOND 1e6

// These are as in MappedChoice.
typedef struct {
    const bool *labels;
    bool by_policy;
    const uint32_t *label_numbers; // NULL if no runs are wanted
} TimedChoice;

// It takes the piece, whose points are in no order and may repeat. `path` may be relative.
typedef void PieceVisitor(const char *path, CoveredFile piece, void *context);

// Returns the seconds of the chosen labels, also those that belong to no line.
double timed_sources_each(const SampledProgram *program, TimedChoice choice, PieceVisitor *visit,
                          void *context);
