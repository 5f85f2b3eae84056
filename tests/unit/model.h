// Random operations on an engine, beside a simple model of what it must then hold.
#pragma once

#include "fs/engine/engine.h"

enum { MODEL_OBJECTS = 4, MODEL_LABELS = 3, MODEL_FILES = 2, MODEL_SNAPSHOTS = 3 };

// The bytes follow from these two. All zero is no file.
typedef struct {
    uint32_t seed, size;
} FileModel;

typedef struct {
    uint32_t exists;
    uint32_t dumps[MODEL_OBJECTS][MODEL_LABELS];
    FileModel files[MODEL_FILES];
} ViewModel;

// It has no padding, so it compares with memcmp.
typedef struct {
    ViewModel live, snapshots[MODEL_SNAPSHOTS];
} Model;

// An engine that is opened and closed as a mount does it.
typedef struct {
    Home home;
    Engine *engine; // NULL while closed
} Subject;

void subject_init(Subject *subject, const char *directory);
int subject_open(Subject *subject);
int subject_close(Subject *subject);

// Closes it, and asserts that the plain directory holds `model` and that the store is whole.
void subject_finish(Subject *subject, const Model *model);

// Asserts that every file is a whole number of dumps, or has the right bytes.
Model subject_observe(Subject *subject);

typedef enum {
    DUMP,
    REPLACE,
    REMOVE,
    RESET_LABEL,
    WRITE_FILE,
    RESIZE_FILE,
    REMOVE_FILE,
    SNAPSHOT, // from here on they are durable
    RESTORE,
    PRUNE,
    SYNC,
    REMOUNT,
    STEP_KINDS,
} StepKind;

typedef struct {
    uint32_t kind, object, label, file, snapshot;
    FileModel content;
} Step;

// One that is possible in `model`, which it changes to what should follow.
Step step_choose(GRand *random, Model *model);
Step step_of(StepKind kind, Model *model);
int step_run(Subject *subject, Step step);

// Whether its success promises that all so far survives a power loss.
bool step_is_durable(Step step);
