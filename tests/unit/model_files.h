// The names and bytes that the model's numbers stand for.
#pragma once

#include "tests/unit/model.h"

extern const char *const model_objects[MODEL_OBJECTS];
extern const char *const model_labels[MODEL_LABELS];
extern const char *const model_files[MODEL_FILES];
extern const char *const model_snapshots[MODEL_SNAPSHOTS];

// What GCC 12 would write after those runs.
GBytes *image_of(uint32_t object, Sum sum);

// The reverse. False unless `image` is exactly such a file.
bool image_read(uint32_t object, GBytes *image, Sum *sum);

GBytes *bytes_of(FileModel file);

// Adds a run to an object's file as a runtime does, which leaves a damaged file alone.
#define RUN_REFUSED (-EBADMSG)
int run_plainly(const char *directory, uint32_t object, uint32_t value);

void remove_tree(const char *path);
