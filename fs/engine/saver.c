#include "fs/engine/saver.h"

#include "fs/base/log.h"
#include "fs/base/memory.h"
#include "fs/engine/label_sweep.h"
#include "fs/engine/retention.h"
#include "fs/engine/snapshot_cache.h"

#include <malloc.h>

#define TICK NS_PER_SECOND
#define CHECKPOINT_BYTES MIN(64 * MIB, memory_cap() / 16)
#define CHECKPOINT_NOTES (2 * MIB)
#define CHECKPOINT_AGE (60 * NS_PER_SECOND)
#define BACKLOG_MAX (1024 * MIB)
#define SNAPSHOTS_CACHED_FOR (60 * NS_PER_SECOND)

// Guarded by the engine's lock, except the store and the compressor, which only the thread uses.
struct Saver {
    Engine *engine;
    Store *store;
    Compressor *compressor;
    pthread_t thread;
    pthread_cond_t wake;
    bool started, stopping;

    uint64_t cut_frame, stored_frame;
    uint64_t frame_at_last_tick;
    int64_t last_cut;
    uint64_t backlog; // journal bytes behind the batches in the queue

    uint64_t failures;
    int error;
    char *problem;
};

int saver_new(Engine *engine, Saver **saver)
{
    Store *store = NULL;
    TRY(store_open(engine->home, STORE_WRITE, &store));
    *saver = g_new(Saver, 1);
    **saver = (Saver){.engine = engine, .store = store, .compressor = compressor_new()};
    pthread_cond_init(&(*saver)->wake, NULL);
    return 0;
}

// A snapshot cuts a batch too, so look at the queue rather than count our own cuts.
static void notice_batches(Saver *saver)
{
    Engine *engine = saver->engine;
    const Batch *last = g_queue_peek_tail(&engine->state.batches);
    if (!last || last->frame <= saver->cut_frame)
        return;
    saver->cut_frame = last->frame;
    saver->last_cut = now();
    saver->backlog += journal_bytes_since_rotation(engine->journal);
    journal_rotate(engine->journal);
    pthread_cond_signal(&saver->wake);
}

uint64_t saver_cut(Saver *saver)
{
    State *state = &saver->engine->state;
    read_programs_forget(saver->engine->programs);
    journal_flush(saver->engine->journal); // the store will hold the frame even if this fails
    notice_batches(saver);
    if (state->progress.frame > saver->cut_frame)
        state_cut(state);
    notice_batches(saver);
    return saver->cut_frame;
}

static bool notes_are_due(const Saver *saver)
{
    return saver->engine->state.next->notes_size >= CHECKPOINT_NOTES;
}

bool saver_has_notes_due(const Saver *saver)
{
    return notes_are_due(saver) && !saver->error;
}

static bool checkpoint_is_due(const Saver *saver)
{
    return journal_bytes_since_rotation(saver->engine->journal) >= CHECKPOINT_BYTES ||
           notes_are_due(saver);
}

void saver_notice(Saver *saver)
{
    notice_batches(saver);
    if (checkpoint_is_due(saver) && g_queue_is_empty(&saver->engine->state.batches))
        saver_cut(saver);
}

int saver_wait(Saver *saver, uint64_t frame)
{
    notice_batches(saver);
    // An attempt that is under way may have begun before the disk had room again.
    const uint64_t given_up = saver->failures + (saver->error ? 2 : 1);
    while (saver->stored_frame < frame) {
        if (saver->failures >= given_up)
            return fail(-saver->error, "%s", saver->problem);
        pthread_cond_signal(&saver->wake);
        engine_await(saver->engine);
    }
    return 0;
}

void saver_throttle(Saver *saver)
{
    while (checkpoint_is_due(saver) && !saver->error &&
           !g_queue_is_empty(&saver->engine->state.batches))
        engine_await(saver->engine);
}

int saver_check_backlog(const Saver *saver)
{
    const uint64_t waiting = saver->backlog + journal_bytes_since_rotation(saver->engine->journal);
    return waiting > BACKLOG_MAX ? saver->error : 0;
}

const char *saver_problem(const Saver *saver)
{
    return saver->error ? saver->problem : NULL;
}

// Called without the lock, and takes it for one row at a time.
static void prepare_rows(Saver *saver, const Batch *batch)
{
    Engine *engine = saver->engine;
    FOR_EACH (Row, row, batch->rows) {
        engine_step_in(engine);
        row_capture(row, engine->state.blobs);
        engine_unlock(engine);
        if (!row->exists || row->plain_size)
            continue;
        g_autoptr(GBytes) plain = row->record;
        row->plain_size = g_bytes_get_size(plain);
        row->record = (row->plain_size < RECORD_WORTH_COMPRESSING
                           ? compressor_wrap
                           : compressor_run)(saver->compressor, span_of_bytes(plain));
    }
}

static void note_failure(Saver *saver, int error, const char *problem)
{
    if (!saver->error)
        say("%s; the journal keeps the data until that works again", problem);
    g_free(saver->problem);
    saver->problem = g_strdup(problem);
    saver->error = error;
    saver->failures++;
}

static void note_success(Saver *saver)
{
    Engine *engine = saver->engine;
    Batch *batch = g_queue_pop_head(&engine->state.batches);
    if (saver->error)
        say("the store of %s can be written again", engine->home->path);
    saver->error = 0;
    saver->stored_frame = batch->frame;
    if (g_queue_is_empty(&engine->state.batches))
        saver->backlog = 0;
    blobs_forget_saved(engine->state.blobs, batch->frame);
    g_autoptr(GPtrArray) spent = g_ptr_array_new_with_free_func(g_free);
    journal_release(engine->journal, batch->frame, spent);
    pthread_cond_broadcast(&engine->progress);

    engine_unlock(engine);
    FOR_EACH (const char, name, spent)
        unlinkat(engine->home->store, name, 0);
    batch_free(batch);
    engine_step_in(engine);
}

static void list_dropped(void *batch, void *generations)
{
    const GArray *dropped = ((const Batch *)batch)->dropped;
    g_array_append_vals(generations, dropped->data, dropped->len);
}

// Deleting snapshots is how users make room, so it cannot wait behind a batch that does not fit.
static bool make_room(Saver *saver)
{
    Engine *engine = saver->engine;
    if (engine->state.last_restore > saver->stored_frame)
        return false;
    g_autoptr(GArray) generations = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_queue_foreach(&engine->state.batches, list_dropped, generations);
    bool made = false;
    engine_unlock(engine);
    for (guint i = 0; i < generations->len; i++)
        made |= store_drop_early(saver->store, g_array_index(generations, uint64_t, i));
    engine_step_in(engine);
    return made;
}

static bool store_oldest_batch(Saver *saver)
{
    Engine *engine = saver->engine;
    const Batch *batch = g_queue_peek_head(&engine->state.batches);
    if (!batch)
        return false;
    engine_unlock(engine);
    prepare_rows(saver, batch);
    g_autoptr(GPtrArray) messages = g_ptr_array_new_with_free_func(g_free);
    log_capture(messages);
    const int status = store_write(saver->store, batch, saver->compressor);
    log_capture(NULL);
    engine_step_in(engine);

    if (status == 0) {
        note_success(saver);
        return true;
    }
    if (status == -ENOSPC && make_room(saver))
        return true;
    note_failure(saver, status, messages->pdata[0]);
    pthread_cond_broadcast(&engine->progress);
    return false;
}

static void tick(Saver *saver)
{
    Engine *engine = saver->engine;
    const uint64_t frame = engine->state.progress.frame;
    const bool idle = frame == saver->frame_at_last_tick;
    saver->frame_at_last_tick = frame;
    snapshot_cache_forget(engine, now() - SNAPSHOTS_CACHED_FOR);
    if (engine->journal_error)
        engine_reserve(engine, 0); // so that `status` learns when there is room again
    if (!g_queue_is_empty(&engine->state.batches))
        return;
    if (label_sweep_is_due(engine))
        label_sweep(engine);
    retention_tick(engine);
    if (frame > saver->cut_frame && (idle || now() - saver->last_cut > CHECKPOINT_AGE))
        saver_cut(saver);
    engine_flush(engine);
}

static void *run(void *context)
{
    Saver *saver = context;
    Engine *engine = saver->engine;
    bool untrimmed = false;
    engine_step_in(engine);
    notice_batches(saver);
    for (int64_t next_tick = now() + TICK; !saver->stopping;) {
        if (now() >= next_tick || now() < next_tick - TICK) {
            tick(saver);
            next_tick = now() + TICK;
        }
        if (store_oldest_batch(saver)) {
            untrimmed = true;
            continue;
        }
        const struct timespec until = timespec_of(next_tick);
        if (!saver->stopping &&
            pthread_cond_timedwait(&saver->wake, &engine->lock, &until) == ETIMEDOUT && untrimmed) {
            untrimmed = false;
            engine_unlock(engine);
            malloc_trim(0);
            engine_step_in(engine);
        }
    }
    engine_unlock(engine);
    return NULL;
}

int saver_start(Saver *saver, uint64_t stored_frame)
{
    saver->cut_frame = saver->stored_frame = stored_frame;
    saver->last_cut = now();
    const int error = pthread_create(&saver->thread, NULL, run, saver);
    saver->started = error == 0;
    return error ? fail(error, "cannot start a thread: %s", strerror(error)) : 0;
}

void saver_free(Saver *saver)
{
    if (saver->started) {
        engine_step_in(saver->engine);
        saver->stopping = true;
        pthread_cond_signal(&saver->wake);
        engine_unlock(saver->engine);
        pthread_join(saver->thread, NULL);
    }
    pthread_cond_destroy(&saver->wake);
    compressor_free(saver->compressor);
    store_close(saver->store);
    g_free(saver->problem);
    g_free(saver);
}
