// Merges profiles into a new one. Inputs are read one after another, each on all cores, so memory
// follows the size of the result and not their number.
#pragma once

#include "fs/base/json.h"
#include "merge/base/path_map.h"
#include "merge/model/settings.h"
#include "tools/profile/profile_writer.h"

typedef struct {
    const char *name; // a PROFILE, and its label
    uint64_t weight;
} MergeInput;

typedef struct {
    const Settings *settings;
    const json_t *setting_list; // what made them, to lay over those of gcdafs directories
    const PathMap *map;
    bool skip_bad;
    bool keep_process_directories;
} MergeOptions;

typedef struct {
    uint64_t inputs, files, objects;
    uint64_t skipped; // damaged files and inputs, and builds that could not be added
    uint64_t folded;  // files from per-process directories
    uint64_t mapped;  // files that the map renamed
    bool sources_mapped;
} MergeOutcome;

// Hands the result to `writer`. Returns 0, or says what is wrong and returns -errno.
int merger_run(const MergeInput *inputs, uint32_t count, const MergeOptions *options,
               ProfileWriter *writer, MergeOutcome *outcome);
