// Finds the objects whose run count cannot be explained.
//
// Every run of a program counts once in each of its objects. So an object's runs are the sum of the
// runs of some programs, those that link it, and a program's runs are those of its `main`.
#pragma once

#include "merge/survey.h"

typedef enum {
    RUNS_EXPLAINED,
    RUNS_ODD,   // could be a plugin, or one of several programs that share a main
    RUNS_WRONG, // it has missed runs, or kept older ones
} RunsVerdict;

// Fills in a verdict for each survey, skipping those without a version. Returns the run count to
// compare with.
uint64_t judge_run_counts(const Survey *surveys, uint32_t count, RunsVerdict *verdicts);
