// Which counts came by an import, and whether the view shows them.
#pragma once

#include "fs/engine/engine.h"

// Notes that the build's counts came now, unless they came before.
void origins_remember(Engine *engine, const Build *build);

// From better to worse.
typedef enum {
    IMPORTED_SHOWN,
    IMPORTED_STALE,       // The code on this disk is newer, and `stale` names the labels to rerun.
    IMPORTED_OUT_OF_VIEW, // They are of other code, and nothing tells what to run again.
} ImportedCounts;

// An edit that was compiled here after the import does not count, nor does one after which the
// shard itself ran the label again.
ImportedCounts origins_judge(GHashTable *facts, const Node *node, const Choice *choice);
