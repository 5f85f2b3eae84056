// A subject in a directory of its own, with the model after each of its steps.
#pragma once

#include "tests/unit/model_steps.h"

#include <stdatomic.h>

typedef struct {
    char *directory;
    Subject subject;
    GRand *random;
    StepKind kinds_end; // it takes those before this one
    Step *steps;
    Model *history; // after each step; the one under way is there already
    _Atomic int begun, acknowledged, durable;
    bool had_fault;
} Trial;

void trial_start(Trial *trial, guint32 seed, int steps, StepKind kinds_end);
Model *trial_model(const Trial *trial);

// `wanted` is NULL for a random step. The second asserts that it succeeds, and what it leaves.
int trial_step(Trial *trial, const Step *wanted);
void trial_checked_step(Trial *trial, const Step *wanted);

// The first closes the subject and checks what it leaves, and the second deletes that.
void trial_finish(Trial *trial);
void trial_end(Trial *trial);

void assert_holds(Subject *subject, const Model *model);

// Returns the last of those steps that can have left `seen`, and asserts that there is one.
int step_that_left(const Views *seen, const Trial *trial, int first, int last);

typedef struct {
    char path[256];
    bool power_lost;
    int first, last; // steps
} Crash;

// `random` is NULL for `kill -9`.
Crash crash_now(const Trial *trial, uint64_t call, GRand *random);
void assert_recovers(const Trial *trial, const Crash *crash);
