// Snapshots in memory. They are loaded when read, and only the last few stay.
#pragma once

#include "fs/engine/engine.h"

// Waits, unless the view is loaded. It lasts until the lock is let go. -ENOENT if there is no such
// snapshot.
int snapshot_cache_view(Engine *engine, uint64_t generation, View **view);

// Frees those last used before `time`.
void snapshot_cache_forget(Engine *engine, int64_t time);
