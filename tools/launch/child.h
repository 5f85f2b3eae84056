// Runs a command as if it had been started in our place: with our descriptors, terminal and signal
// settings, and given the signals that are sent to us. Its parent is a keeper process, which adopts
// the daemons that it leaves behind and outlives us for as long as they do.
#pragma once

#include "merge/base/base.h"

typedef struct {
    char **command;
    // Replaces the process with the command, or returns with errno set.
    void (*execute)(char **command, void *context);
    void *context;
    int kept_fd; // the one descriptor that the keeper holds open
} ChildPlan;

typedef struct {
    pid_t pid;
    int status;   // as from waitpid
    bool started; // if not, the cause has been said, and the status is a shell's 126 or 127
    bool left_orphans;
} ChildEnd;

// Returns when the command has ended. The signals that were passed on stay blocked, so that what
// follows is not cut short.
int child_run(const ChildPlan *plan, ChildEnd *end);

// Dies of the same signal as the command, or returns its exit status.
int child_pass_on_status(const ChildEnd *end);
