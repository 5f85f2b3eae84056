// A mount without a kernel, on a store of its own, and under a clock that stands still. A test
// holds the engine's lock, and each function here is one or more requests.
#pragma once

#include "fs/mount/mount.h"
#include "tests/unit/model_files.h"
#include "tests/unit/support.h"

typedef struct {
    Home home;
    Engine *engine;
    Mount *mount;
    Caller caller; // at first the owner
} Mounted;

int mounted_set_up(void **state);
int mounted_tear_down(void **state);
#define mounted_test(test) cmocka_unit_test_setup_teardown(test, mounted_set_up, mounted_tear_down)

// Ends a request, and begins the next. Returns the status of the first.
int mounted_reply(Mounted *mounted, int status);

// Paths are relative to the top, and their directories must exist.
int mounted_look_up(Mounted *mounted, const char *path, Entry *entry);
Ino mounted_ino(Mounted *mounted, const char *path);
Ino mounted_parent(Mounted *mounted, const char *path);

// As open(2) does it.
int mounted_open(Mounted *mounted, const char *path, int flags, Ino *ino, HandleId *handle);
int mounted_write_file(Mounted *mounted, const char *path, int flags, Span bytes);
int mounted_mkdir(Mounted *mounted, const char *path, mode_t mode);
int mounted_unlink(Mounted *mounted, const char *path);

// One run, which adds `value`.
int mounted_dump(Mounted *mounted, const char *path, uint32_t value);

// These must succeed.
GBytes *mounted_read(Mounted *mounted, Ino ino, HandleId handle);
GBytes *mounted_read_file(Mounted *mounted, const char *path);
void mounted_assert_counts(Mounted *mounted, const char *path, Sum expected);

// `names` are separated by spaces, without "." and "..".
void mounted_assert_listing(Mounted *mounted, const char *path, const char *names);
