// The files of an unmounted DIR that lack dumps, oldest first. All need the engine's lock.
#pragma once

#include "fs/mirror/mirror.h"

typedef struct Lagging Lagging;

Lagging *lagging_new(void);
void lagging_free(Lagging *lagging);

// After a dump. Returns whether the file was up to date until then.
bool lagging_add(Lagging *lagging, const char *path);

bool lagging_any(const Lagging *lagging);

// For after the whole directory was read or written: what has counts that it lacks, and no other.
void lagging_find_anew(Lagging *lagging, Engine *engine);

// These wait. A file that cannot be written is named, and goes on lagging.

// If that file is up to date, it writes another: so a reader of many files soon has no need to ask.
void lagging_write(Lagging *lagging, Mirror *mirror, const char *path);

// `directory` is NULL for all.
void lagging_write_below(Lagging *lagging, Mirror *mirror, const char *directory);

// Returns false if none of those that it tried could be written.
bool lagging_write_some(Lagging *lagging, Mirror *mirror, uint32_t most);
