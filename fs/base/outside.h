// Files outside the profile directory, read on behalf of a writer. Their filesystem may hang, so a
// thread may not come here while it holds the engine's lock. Every function asserts that.
#pragma once

#include "fs/base/home.h"

typedef struct {
    uid_t uid;
    gid_t gid;
} User;

// The engine calls it whenever this thread takes the lock or lets go of it.
void outside_forbid(bool forbidden);
void outside_assert_allowed(void);

// Opens a regular file for reading, if that user could. It never enters our own mount, where the
// daemon would wait for itself, and follows no link in /proc. Returns the descriptor or -errno.
// `resolved`, if not NULL, gets the path without symlinks, which the caller frees.
int outside_open(const Home *home, User user, const char *path, struct stat *status,
                 char **resolved);

// The same, but it only fills `status`.
int outside_examine(const Home *home, User user, const char *path, struct stat *status);

// As outside_open, for a directory. The descriptor is O_PATH.
int outside_open_directory(const Home *home, User user, const char *path, char **resolved);

// The file_signature of a path that outside_open resolved, or 0 if it is gone.
uint64_t outside_signature(const Home *home, User user, const char *resolved);

// Whether this entry of a directory is our mount. Asks the kernel only.
bool outside_is_our_mount(const Home *home, int directory, const char *name);
