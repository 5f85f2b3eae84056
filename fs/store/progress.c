#include "fs/store/progress.h"

#include "fs/base/log.h"

int progress_load(StoreProgress *progress, GHashTable *facts)
{
    GBytes *stored = g_hash_table_lookup(facts, FACT_PROGRESS);
    *progress = (StoreProgress){.next_node = ROOT_ID + 1};
    if (!stored)
        return 0;
    Wire in = wire_open(span_of_bytes(stored));
    progress->frame = wire_get(&in);
    progress->next_node = wire_get(&in);
    progress->origin = wire_get(&in);
    progress->dumps = wire_get(&in);
    progress->rejected = wire_get(&in);
    progress->last_change = wire_get(&in);
    return in.failed ? fail(EIO, "the store's record of its last checkpoint is damaged") : 0;
}

void progress_encode(const StoreProgress *progress, GByteArray *out)
{
    wire_put(out, progress->frame);
    wire_put(out, progress->next_node);
    wire_put(out, progress->origin);
    wire_put(out, progress->dumps);
    wire_put(out, progress->rejected);
    wire_put(out, progress->last_change);
}
