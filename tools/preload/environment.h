// Harnesses overwrite LD_PRELOAD and clear the environment. So each exec adds what the library
// needs, and each program takes it out again, to see the environment that it was given.
#pragma once

#include "tools/preload/program.h"

#pragma GCC visibility push(hidden)

// The value of a variable, or NULL. `environment` may be NULL.
char *environment_find(char *const *environment, const char *name);

// For the start of a program.
void environment_hide_additions(void);

// Instead of that, for a program whose own calls to exec no hook sees.
void environment_mark_unwatched(void);

// The bytes that environment_extend needs.
size_t environment_room(char *const *given);

// The environment for a program of this kind. It lies in `room`, and points into `given`.
char **environment_extend(char *const *given, ProgramKind kind, void *room);

#pragma GCC visibility pop
