// Where below DIR a profile belongs.
#pragma once

#include "tools/preload/preload.h"

// Objects come directory by directory, so the symlinks of the last one are remembered. Start from
// all zero.
typedef struct {
    char directory[PATH_MAX]; // as it was spelled
    char physical[PATH_MAX];
    bool has_symlink;
} PlaceCache;

// Writes the absolute `path` with its symlinks followed as far as it exists. Returns false if it
// is too long.
bool physical_path(const char *path, char physical[PATH_MAX]);

// What follows DIR and a slash in a physical path, "" for DIR itself, or NULL.
const char *below_directory(const char *path);

// Writes the path relative to DIR: a file below DIR keeps its place, and any other goes to its
// absolute path. Returns false if it is too long.
bool place_of(const char *path, PlaceCache *cache, char place[PATH_MAX]);

// Writes DIR/`place`.
bool path_of_place(const char *place, char path[PATH_MAX]);
