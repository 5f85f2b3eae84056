// Programs and libraries, for the coverage mappings that modules need in place of notes.
#pragma once

#include "merge/formats/mapping.h"

typedef struct {
    char *path;     // without symlinks
    int64_t linked; // the time of the file

    // These are set by binaries_read.
    Mapping *mapping; // NULL if it has none
    ParseError error;
    GPtrArray *libraries; // their paths
} Binary;

typedef struct {
    GPtrArray *all; // of Binary, each file once
    GHashTable *by_identity;
    guint read_count; // The first of them have been read.
} Binaries;

Binaries binaries_new(void);
void binaries_clear(Binaries *binaries);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Binaries, binaries_clear)

// Returns the one that it has for this file, or a new one. NULL if the file is not there.
Binary *binaries_add(Binaries *binaries, const char *path);

// Reads those that are new. The second also says what is wrong with any mapping, and then returns
// -errno.
void binaries_read(Binaries *binaries);
int binaries_read_sound(Binaries *binaries);

// For files that the user names, which must have mappings. It returns the same.
int binaries_add_named(Binaries *binaries, const GPtrArray *paths);

// Adds and reads the libraries of all so far. It returns the same.
int binaries_add_libraries(Binaries *binaries);
