// What an engine must hold after any sequence of steps. It follows each run on its own, and knows
// nothing of tallies, origins or what was last written.
#pragma once

#include "merge/base/base.h"

enum {
    MODEL_OBJECTS = 4,
    MODEL_LABELS = 3, // the first is the default
    MODEL_FILES = 2,
    MODEL_SNAPSHOTS = 3,
    MODEL_RUNS_MAX = 2048,
};

// Each run has a value of its own, so these two tell a lost or doubled run from any other.
typedef struct {
    uint32_t runs, value;
} Sum;

// The bytes follow from these two. All zero is no file.
typedef struct {
    uint32_t seed, size;
} FileModel;

typedef struct {
    uint32_t exists;
    Sum sums[MODEL_OBJECTS][MODEL_LABELS];
    uint32_t weights[MODEL_LABELS];
    FileModel files[MODEL_FILES];
} ViewModel;

// All that can be seen from outside. It has no padding, so it compares with memcmp.
typedef struct {
    ViewModel live, snapshots[MODEL_SNAPSHOTS];
} Views;

typedef struct {
    uint8_t object, label;
    uint16_t places;
} RunModel;

typedef struct {
    Views views; // without the sums, which follow from the runs
    bool has_copy, has_archive[2];
    uint32_t run_count;
    RunModel runs[MODEL_RUNS_MAX];
} Model;

typedef enum {
    DUMP,
    REPLACE,
    REMOVE,
    RESET_LABEL,
    SET_WEIGHT,
    WRITE_FILE,
    RESIZE_FILE,
    REMOVE_FILE,
    LOOK_AT_OBJECT,
    PLAIN_RUN_CLOSED,
    IMPORT,
    COPY_DUMP,
    COPY_PLAIN_RUN,
    COPY_IMPORT,
    COPY_EXPORT,

    SNAPSHOT, // from here on they are durable
    RESTORE,
    PRUNE,
    SYNC,
    REMOUNT,
    COPY,
    EXPORT,

    // A host does not sync the files that these write, so a power loss may tear them.
    PLAIN_RUN,
    WRITE_OBJECT,
    WRITE_COUNTS,
    STEP_KINDS,
    SYNCED_KINDS = PLAIN_RUN,
} StepKind;

typedef enum { OWN_ARCHIVE, COPY_ARCHIVE } ArchiveKind;

typedef struct {
    StepKind kind;
    uint32_t object, label, file, snapshot, weight;
    uint32_t value; // of the run that it adds
    FileModel content;
    ArchiveKind archive;
    bool revive;
    bool unwritten; // a step that closes the engine leaves the files behind the store
} Step;

void model_init(Model *model);
Views model_views(const Model *model);

// The engine has looked at every file.
void model_take_in(Model *model);

// For a plain run whose runtime would not touch the file.
void model_forget_last_run(Model *model);

// One that is possible in `model`, which they change to what should follow. The first chooses among
// the kinds before `end`.
Step step_choose(GRand *random, StepKind end, Model *model);
Step step_of(Step wanted, Model *model);

// Whether its success promises that all so far survives a power loss.
bool step_is_durable(Step step);

// Whether it may fail halfway, and is then completed by doing it again.
bool step_is_repeatable(Step step);
