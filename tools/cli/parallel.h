// Spreads work over all cores, and shows how far it has come.
#pragma once

#include "merge/base/base.h"

enum { WORKERS_MAX = 32 };

// `worker` is below WORKERS_MAX, and no two calls at a time have the same.
typedef void Work(uint32_t index, uint32_t worker, void *context);

// Calls `work` for each index below `count`, and returns when all are done. With a `title`, it
// shows progress.
void parallel_each(const char *title, uint32_t count, Work *work, void *context);

// A line on stderr that is rewritten in place: only on a terminal, and only once work has taken a
// while. Start from {title}.
typedef struct {
    const char *title;
    int64_t due;
    bool shown;
} Progress;

void progress_show(Progress *progress, uint64_t done, uint64_t count);
void progress_end(Progress *progress);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Progress, progress_end)
