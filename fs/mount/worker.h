// The process that runs the engine behind a mount.
#pragma once

#include "fs/mount/fuse_loop.h"

#define SIGNAL_READY SIGUSR2 // from a worker to its supervisor

typedef struct {
    const Home *home;
    int device, listener;
    SavedInit *init;
    pid_t supervisor;
    const json_t *settings; // to apply at the first start; see settings_apply_list
    bool foreground;
    uint64_t restarts;
} Worker;

// The signals that end a mount, and the two above. They stay blocked, and are waited for.
sigset_t daemon_signals(void);

// Serves until the mount ends, then saves and writes the directory out.
int worker_run(const Worker *worker);
