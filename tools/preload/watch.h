// Without a mount, a file's bytes lag behind the engine. These bring up to date what a call is
// about to name, and tell the engine what it has removed. Each path is relative to the directory
// `at`, and may be NULL. None changes errno.
#pragma once

#include "tools/preload/system.h"

#pragma GCC visibility push(hidden)

// Before a file is opened or examined. `changes` if it may be written or removed.
void watch_file(int at, const char *path, bool changes);

// Before a file or a directory is renamed, removed or replaced. Returns whether watch_changed must
// follow.
bool watch_entry(int at, const char *path, bool moves);
void watch_changed(int at, const char *path);

// Before a link is made to it, through which it could be read unnoticed.
void watch_alias(int at, const char *path);

// For a reader that found a profile missing or empty: writes where DIR has it, if that is
// elsewhere.
bool watch_find_moved(int at, const char *path, char moved[PATH_MAX]);

// After a profile was opened to read, or was not there. The engine hears of it from compilers only.
void watch_use(const char *path, bool found);

// Whether it is the engine's store, or the link to it.
bool watch_is_store(int at, const char *path);

#pragma GCC visibility pop
