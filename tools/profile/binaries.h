// Programs and libraries, for the coverage mappings that modules need in place of notes.
#pragma once

#include "merge/formats/mapping.h"

typedef struct {
    char *path;                      // without symlinks
    Mapping *mapping;                // NULL if it has none
    int64_t linked;                  // the time of the file
    GPtrArray *needed, *directories; // the names of its libraries, and where it says they are
} Binary;

typedef struct {
    GPtrArray *all; // of Binary, each file once
    GHashTable *by_path;
} Binaries;

Binaries binaries_new(void);
void binaries_clear(Binaries *binaries);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Binaries, binaries_clear)

// For a file that the user names, which must have a mapping. Each of these returns 0, or says why
// not and returns -errno.
int binaries_add_named(Binaries *binaries, const char *path);

// For a program that ran. Sets `found` to NULL if the file cannot be opened any more.
int binaries_add_program(Binaries *binaries, const char *path, const Binary **found);

// Adds the libraries of all so far that lie in their run paths, in LD_LIBRARY_PATH or beside them.
int binaries_add_libraries(Binaries *binaries);
