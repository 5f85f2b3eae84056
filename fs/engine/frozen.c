#include "fs/engine/frozen.h"

#include "fs/engine/engine_private.h"
#include "fs/engine/saver.h"

enum { FROZEN_MAX = 4 };

typedef struct {
    uint64_t generation;
    int64_t last_use;
    View *view;
} Frozen;

static View *find_loaded(Engine *engine, uint64_t generation)
{
    for (GList *link = engine->frozen.head; link; link = link->next) {
        Frozen *frozen = link->data;
        if (frozen->generation != generation)
            continue;
        g_queue_unlink(&engine->frozen, link);
        g_queue_push_head_link(&engine->frozen, link);
        frozen->last_use = now();
        return frozen->view;
    }
    return NULL;
}

static void forget_oldest(Engine *engine)
{
    g_autofree Frozen *frozen = g_queue_pop_tail(&engine->frozen);
    view_free(frozen->view);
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

    if (engine->frozen.length == FROZEN_MAX)
        forget_oldest(engine);
    Frozen *frozen = g_new(Frozen, 1);
    *frozen = (Frozen){generation, now(), g_steal_pointer(&view)};
    g_queue_push_head(&engine->frozen, frozen);
    return 0;
}

int frozen_view(Engine *engine, uint64_t generation, View **view)
{
    if (!state_snapshot_at(&engine->state, generation))
        return -ENOENT;
    if (!find_loaded(engine, generation))
        TRY(load(engine, generation));
    *view = find_loaded(engine, generation);
    return 0;
}

void frozen_forget(Engine *engine, int64_t time)
{
    while (engine->frozen.tail && ((const Frozen *)engine->frozen.tail->data)->last_use < time)
        forget_oldest(engine);
}
