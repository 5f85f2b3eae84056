// Which automatic snapshots stay. Those that a user asked for go only by name.
#pragma once

#include "fs/engine/engine.h"

// A snapshot stays if either rule keeps it.
typedef struct {
    uint64_t keep_last;
    int64_t keep_within; // nanoseconds
    bool is_default;     // `keep_within` keeps only those taken before a loss
} Retention;

// The automatic snapshots that it does not keep, oldest first. The caller frees the array.
GPtrArray *retention_select(const Engine *engine, Retention retention);

// Deletes them, and with them the builds that no view shows and that last ran before them.
void retention_delete(Engine *engine, const GPtrArray *snapshots);

// Takes the periodic snapshot if it is due, and applies the default retention.
void retention_tick(Engine *engine);

// Each build of a module is as large as its program. So one goes as soon as its counts show nowhere
// and make no label stale, unless it is the last such of its binary, which undoing an edit needs.
void retention_drop_replaced_modules(Engine *engine);
