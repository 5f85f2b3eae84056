// The engine that the model is compared with, opened and closed as a mount does it.
#pragma once

#include "fs/engine/engine.h"
#include "tests/unit/model.h"

typedef struct {
    Home home;
    Engine *engine; // NULL while closed
} Subject;

void subject_init(Subject *subject, const char *directory);

// It takes in the plain directory even if it is open already.
int subject_open(Subject *subject);

// Both let go of the store's lock. The second takes in the plain directory, but does not write it.
int subject_close(Subject *subject);
int subject_close_unwritten(Subject *subject);

// Closes it, and asserts that the plain directory holds `live` and that the store is whole.
void subject_finish(Subject *subject, const ViewModel *live);

// Asserts that every file is a sum of whole runs, or has the right bytes.
Views subject_observe(Subject *subject);

// Asserts that the object's file holds what `live` shows, if that is anything.
void subject_assert_written(const Subject *subject, const ViewModel *live, uint32_t object);
