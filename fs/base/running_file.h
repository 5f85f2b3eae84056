// Under `gcdafs run`, a process that counts in a mapping of its file gets one of its own. A second
// file tells whose that is, in case the process never hands it over. Needs only libc's headers.
#pragma once

#include <limits.h>
#include <stdint.h>

#define RUNNING_START "running-" // of the first one's name
#define RUNNING_OWNER ".owner"   // follows that name in the second one's

// The file ends where the label does.
typedef struct {
    uint64_t session;
    uint32_t is_first; // of the modules of its process
    char program[PATH_MAX];
    char label[2 * PATH_MAX];
} RunningOwner;
