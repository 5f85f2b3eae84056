// Adds an archive to the live tree.
#pragma once

#include "fs/engine/engine.h"
#include "fs/shards/archive.h"
#include "merge/base/path_map.h"

typedef struct {
    const char *name; // for messages and the log
    const PathMap *map;
    // Set if it was made of plain files: it then replaces what was last imported under this name.
    const char *plain;
    Origin origin;          // of those files
    bool is_final;          // their origin never gains counts, however new the files are
    bool revive;            // take counts that a reset dropped
    const GArray *outgrown; // origins whose counts the archive includes; may be NULL
} ImportPlan;

// Numbers of objects.
typedef struct {
    uint64_t objects, mapped, changed;
    uint64_t left_out; // with counts that a reset dropped
    uint64_t equal;    // with counts of a reproducible archive that the store has too
} ImportOutcome;

// Changes nothing if a path or a label does not fit the store. It waits between builds. If a full
// disk or a crash cuts it short, importing again adds the rest.
int import_archive(Engine *engine, const Writer *writer, const Archive *archive,
                   const ImportPlan *plan, ImportOutcome *outcome);
