// Where a path really leads, and where below DIR a profile belongs.
#pragma once

#include "tools/preload/system.h"

// How many symlinks in a row the name of a .gcda file may be.
enum { FILE_LINKS_MAX = 8 };

// A directory with its symlinks followed as far as it exists. Start from all zero.
typedef struct {
    size_t length;       // 0 for the root
    bool exists;         // assumed for what lies in DIR's mount, where looking is slow
    bool in_other_mount; // of gcdafs, which needs no help
    bool by_own_link;    // a symlink in DIR was on the way
    uint32_t signature;  // changes with its list of entries; 0 if that cannot be relied on
    dev_t device;
    char path[PATH_MAX];
} Directory;

// For resolving a path, which needs more room than a small stack has.
typedef struct {
    char rest[PATH_MAX], link[PATH_MAX];
} Workspace;

#pragma GCC visibility push(hidden)

// Resolves the first `length` bytes of `path`, relative to `at`. What `directory` holds from the
// last call spares it from looking at the same parents again. False if the path is too long, or if
// a seccomp filter is in the way.
bool place_resolve(Directory *directory, int at, const char *path, size_t length, Workspace *work);

// Makes what is missing of it, and counts that in `made`.
bool place_make_directories(Directory *directory, mode_t mode, uint32_t *made);

// Writes the path of an entry, and returns its length, or 0 if it is too long.
size_t place_join(char path[PATH_MAX], const Directory *directory, const char *name);

// What follows the engine's directory and a slash in a physical path, "" for that directory
// itself, or NULL.
const char *place_of(const char *path);

// Writes where a file outside DIR goes: to its absolute path below DIR. False if that is too long.
bool place_below_directory(char path[PATH_MAX], const char *outside);

#pragma GCC visibility pop
