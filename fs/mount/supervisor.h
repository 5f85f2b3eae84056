// The small process that holds the mount. If the worker crashes it starts another, which recovers
// from the journal; programs that dump meanwhile only wait.
#pragma once

#include "fs/base/home.h"
#include "fs/base/json.h"

typedef struct {
    const json_t *settings;   // see settings_apply_list
    const char *fuse_options; // as for -o; may be NULL
    bool allow_other, foreground;
    void (*on_ready)(void *context); // called once, when the mount answers
    void *context;
} MountOptions;

// The caller holds the home's lock and has no other thread. Returns when the mount has ended, in a
// worker too. The process should then exit.
int supervisor_run(Home *home, const MountOptions *options);
