#include "fs/engine/snapshot_cache.h"

#include "fs/engine/engine_private.h"
#include "fs/engine/saver.h"

enum { CACHED_MAX = 4 };

typedef struct {
    uint64_t generation;
    int64_t last_use;
    View *view;
} CachedSnapshot;

static View *find_loaded(Engine *engine, uint64_t generation)
{
    for (GList *link = engine->cached_snapshots.head; link; link = link->next) {
        CachedSnapshot *cached = link->data;
        if (cached->generation != generation)
            continue;
        g_queue_unlink(&engine->cached_snapshots, link);
        g_queue_push_head_link(&engine->cached_snapshots, link);
        cached->last_use = now();
        return cached->view;
    }
    return NULL;
}

static void forget_oldest(Engine *engine)
{
    g_autofree CachedSnapshot *cached = g_queue_pop_tail(&engine->cached_snapshots);
    view_free(cached->view);
}

static int load(Engine *engine, uint64_t generation)
{
    TRY(saver_wait(engine->saver, generation));
    const Labels *labels = engine->state.labels;
    const uint32_t label_count = labels_count(labels);
    g_autoptr(Store) store = NULL;
    g_autoptr(View) view = NULL;
    engine_step_out(engine);
    int status = store_open(engine->home, STORE_READ, &store);
    if (status == 0)
        status = store_load_view(store, generation, labels, label_count, &view);
    engine_step_in(engine);
    if (status < 0 || find_loaded(engine, generation))
        return status;

    if (engine->cached_snapshots.length == CACHED_MAX)
        forget_oldest(engine);
    CachedSnapshot *cached = g_new(CachedSnapshot, 1);
    *cached = (CachedSnapshot){generation, now(), g_steal_pointer(&view)};
    g_queue_push_head(&engine->cached_snapshots, cached);
    return 0;
}

int snapshot_cache_view(Engine *engine, uint64_t generation, View **view)
{
    if (!state_snapshot_at(&engine->state, generation))
        return -ENOENT;
    if (!find_loaded(engine, generation))
        TRY(load(engine, generation));
    *view = find_loaded(engine, generation);
    return 0;
}

void snapshot_cache_forget(Engine *engine, int64_t time)
{
    while (engine->cached_snapshots.tail &&
           ((const CachedSnapshot *)engine->cached_snapshots.tail->data)->last_use < time)
        forget_oldest(engine);
}
