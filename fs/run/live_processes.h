// The instrumented processes that have not been seen to end, for those who take their counts.
#pragma once

#include "fs/run/spool_format.h"
#include "merge/base/base.h"

#include <sys/types.h>

// An id means something only in its PID namespace, which is told by the number of its inode.
typedef struct {
    uint32_t namespace; // 0 if it could not be told
    pid_t pid, group;
} ProcessId;

typedef struct {
    ProcessId own;  // as the process sees itself
    ProcessId here; // as the engine does; live_processes_locate sets it, and the group of both
    uint64_t run, address;
    char command[32];
    TakerResult result; // for takers.h
} LiveProcess;

uint32_t own_pid_namespace(void);

// Removes those that are gone from the array of LiveProcess.
void live_processes_locate(GArray *processes);

// Whether the sender's call of kill with this target reaches the process.
bool live_process_is_target(const LiveProcess *process, ProcessId sender, pid_t target);
