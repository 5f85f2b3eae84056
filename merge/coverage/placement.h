// Where the objects of another machine belong, if their tree was built or run under another path.
//
// Two objects are one if they have the same code, and their paths differ just as the paths in their
// notes do. So namesakes stay apart, and so do the subdirectories that GCOV_PREFIX makes.
#pragma once

#include "merge/formats/notes.h"

typedef enum { OURS, THEIRS, SIDES } Side;

typedef struct {
    const GPtrArray *paths[SIDES];
    const char *top; // the absolute path that ours are below, or NULL

    // They are asked only about objects whose path the other side lacks.
    // The first gives the GBytes of a few of the object's notes.
    GPtrArray *(*read_notes)(Side side, const char *path, void *context);
    bool (*are_same_code)(const char *ours, const char *theirs, void *context);
    bool (*has_counts)(const char *theirs, void *context);
    void *context;
} Placement;

// A path for each of theirs, in their order. Two with counts get the same only if they had it.
GPtrArray *placement_find(const Placement *placement);
