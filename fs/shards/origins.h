// Which counts came by an import, and whether the view shows them.
#pragma once

#include "fs/engine/engine.h"
#include "merge/model/reproducible.h"

// Notes that the counts of a shard's object came now, unless they came before, and which of them
// the shard itself leaves out.
int origins_remember(Engine *engine, const Choice *theirs);

bool origins_was_imported(GHashTable *facts, Origin origin);

// A log that grows has had the origin of each of its starts.
int origins_remember_starts(Engine *engine, Origin stream, const GArray *starts);

// Whether the live tree has the counts of a stream that starts with this one.
bool origins_hold_longer_stream(const Engine *engine, Origin stream);

// The origins that the live counts would have in a reproducible archive with these settings.
ReproducibleOrigins *origins_by_content(Engine *engine, const Settings *settings);

// From better to worse.
typedef enum {
    IMPORTED_SHOWN,
    IMPORTED_STALE,       // The code on this disk is newer, and `stale` names the labels to rerun.
    IMPORTED_OUT_OF_VIEW, // They are of other code, and nothing tells what to run again.
} ImportedCounts;

// An edit that was compiled here after the import does not count, nor does one in the shard itself.
ImportedCounts origins_judge(GHashTable *facts, const Node *node, const Choice *choice);
