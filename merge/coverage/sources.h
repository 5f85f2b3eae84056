// Where the sources that notes name are on disk. The caller frees every result.
#pragma once

#include "merge/formats/notes.h"

// Returns 0 for a file that can be read, -ENOENT if nothing is there, or else another error.
typedef int FileProbe(const char *path, const void *context);

// Where the compiler ran. That is inferred from `object`, the absolute path of a file that it
// wrote, for clang, which does not say, for a tree that has moved, and for a directory that was
// named as /proc/self/cwd. NULL if no directory above that file looks like it.
char *sources_directory(const Notes *notes, const char *object, FileProbe *probe,
                        const void *context);

// The path of one of the notes' sources, if the compiler ran in `directory`.
char *source_path(const char *directory, const char *source);

// Whether it is a header of the C library, a compiler or an installed package.
bool path_is_the_systems(const char *path);
