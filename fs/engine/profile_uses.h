// The last time that a compiler looked for each profile. One that finds none builds without it, and
// at most warns, so `check` tells from these what was missed.
#pragma once

#include "fs/engine/engine.h"

typedef struct {
    const char *path;     // in the view; it ends at the first component that does not exist
    const char *snapshot; // NULL for the live view
    const char *command;
    const char *directory; // in which the compiler worked; it may be NULL
    int64_t time;
    bool found;
    bool is_shadowed; // It was not found, because a file at its absolute path was read instead.
} ProfileUse;

// Whether it is for a program that a build system compiles only to try the compiler. No training
// runs those, and some have a new name each time.
bool profile_is_of_probe(const char *path);

// It is dropped if the journal has no room, since the compiler must not fail for it.
void profile_use_record(Engine *engine, const ProfileUse *use);

void profile_uses_forget(Engine *engine);

// An array of ProfileUse, whose texts lie in `facts`.
GArray *profile_uses_list(GHashTable *facts);
