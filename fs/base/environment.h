// A variable in the environment of another process.
//
// The kernel shows only the block that exec filled. A server that sets its process title writes
// over that block, after it has copied the variables elsewhere in its memory.
#pragma once

#include "fs/base/system.h"

typedef enum {
    ENVIRONMENT_KNOWN,       // `value` is the variable's, or NULL if it is not set
    ENVIRONMENT_OVERWRITTEN, // it is not in what is left, but may have been set
    ENVIRONMENT_UNREADABLE,
} EnvironmentState;

// `prefix` is the name and "=". The caller frees `value`.
EnvironmentState environment_read(pid_t pid, const char *prefix, char **value);

// Looks for the copy. It needs the right to trace the process, is slow, and can block.
EnvironmentState environment_search(pid_t pid, const char *prefix, char **value);
