// On whose behalf something happens.
#pragma once

#include "merge/model/ending.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    uint64_t run; // the same for all that one process does between two execs
    pid_t pid;
    uid_t uid;
    gid_t gid;
    const char *command, *label; // each may be NULL
    int64_t linked;   // when its newest executable or library was written; 0 if not looked up
    uint64_t session; // of the `gcdafs run` whose library took the dump; 0 for other ways in
    bool starts_run;
    // Its working directory and executable, or NULL if only /proc can tell.
    const char *directory, *program;
    const char *library; // whose counters these are, as it was loaded; NULL if that is not known
    uint64_t started_in; // the session of a process that dumps without the library, if it is known
    Ending ending;
} Writer;
