// The first half of loading coverage: counts each object, and files the pieces under their sources.
#pragma once

#include "tools/report/coverage.h"

// What the objects have of one source.
typedef struct {
    char *path;     // absolute, and without symlinks
    GArray *pieces; // of CoveredFile

    // What its text was when it was compiled.
    uint64_t hash;      // 0 if it is not known
    bool hashes_differ; // So some object is of another text than today's.
    int64_t compiled;   // the earliest time; 0 if it is not known
} GatheredSource;

// Gives an array of GatheredSource, and fills the lists of names in `coverage`. `root` is NULL if
// only the sources can tell it. Returns 0, or says why not and returns -errno.
int gather_sources(const Profile *profile, const CoverageOptions *options, const char *root,
                   Coverage *coverage, GPtrArray **sources);
