// How far a store has got. Each checkpoint saves this.
#pragma once

#include "fs/tree/node.h"

#define FACT_PROGRESS "counters"

typedef struct {
    uint64_t frame; // that of the change being applied; in the store, that of the last checkpoint
    NodeId next_node;
    Origin origin; // for dumps from now on
    uint64_t dumps, rejected;
    uint64_t last_change; // the last frame that changed what a view shows
} StoreProgress;

int progress_load(StoreProgress *progress, GHashTable *facts);
void progress_encode(const StoreProgress *progress, GByteArray *out);
