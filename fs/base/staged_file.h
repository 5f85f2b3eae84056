// Replaces a file so that a reader finds either the old one or the whole new one. The new one is
// written under another name in the same directory, and then renamed.
#pragma once

#include "fs/base/system.h"

// Start from {0}.
typedef struct {
    int directory; // not owned
    char *path;
    char *staged; // NULL unless a file lies under that name
} StagedFile;

// `path` is relative to `directory`. Returns a descriptor to write to and close, or -errno.
int staged_file_open(StagedFile *file, int directory, const char *path, mode_t mode);

// Opens, writes and closes it. Returns 0 or -errno.
int staged_file_write(StagedFile *file, int directory, const char *path, mode_t mode, Span content);

// Puts it in place. Returns 0 or -errno.
int staged_file_commit(StagedFile *file);

// Removes the new file, unless it was put in place.
void staged_file_clear(StagedFile *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StagedFile, staged_file_clear)
