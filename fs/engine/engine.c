#include "fs/engine/engine.h"

#include "fs/base/log.h"
#include "fs/base/memory.h"
#include "fs/engine/frozen.h"
#include "fs/engine/intake.h"
#include "fs/engine/saver.h"
#include "fs/run/collector.h"
#include "fs/store/spare.h"

#include <inttypes.h>
#include <malloc.h>

#define FACT_IDENTITY "identity"
#define LARGE_BLOCK (4 << 20)
#define CHANGE_OVERHEAD ((size_t)64 * 1024) // names, labels, and the small changes around the data

// Data passes through the journal's buffer, which doubles, then becomes a tally and a record.
enum { MEMORY_GROWTH = 6, MEMORY_OVERHEAD = 2048 };

typedef struct {
    State *state;
    int error;
} Replay;

static void replay_frame(uint64_t frame, Span changes, void *context)
{
    Replay *replay = context;
    replay->state->counters.frame = frame;
    for (Wire in = wire_open(changes); wire_left(&in) > 0 && !replay->error;) {
        const Change change = change_decode(&in);
        const int status = in.failed ? -EINVAL : state_apply(replay->state, &change);
        // Going on without it would put every later change into the wrong tree.
        if (status < 0 && change.op == OP_RESTORE && status != -ENOENT)
            replay->error = status;
        else if (status < 0)
            say("a change in journal entry %" PRIu64 " does not fit the store, and is left out",
                frame);
    }
}

// Two copies of a store must not go on collecting under one origin.
static void choose_origin(Engine *engine)
{
    const uint64_t identity = home_identity(engine->home);
    if (state_fact_number(&engine->state, FACT_IDENTITY) == identity)
        return;
    engine_apply(engine, (Change){.op = OP_ORIGIN, .number = random_id()});
    engine_set_fact_number(engine, FACT_IDENTITY, identity);
}

static void engine_free(Engine *engine)
{
    g_clear_pointer(&engine->saver, saver_free);
    g_clear_pointer(&engine->journal, journal_close);
    frozen_forget(engine, INT64_MAX);
    g_byte_array_unref(engine->packed);
    g_clear_pointer(&engine->compressor, compressor_free);
    if (engine->heir)
        *engine->heir = g_steal_pointer(&engine->state.live);
    const bool was_open = engine->state.store != NULL;
    state_clear(&engine->state);
    if (was_open)
        spare_keep(engine->home); // with what closing the store has freed
    g_hash_table_unref(engine->source_hashes);
    pthread_cond_destroy(&engine->progress);
    pthread_mutex_destroy(&engine->lock);
    g_free(engine);
}

static int recover(Engine *engine)
{
    State *state = &engine->state;
    TRY(saver_new(engine, &engine->saver));
    TRY(state_load(state, engine->home));
    const uint64_t stored = state->counters.frame;
    Replay replay = {state, 0};
    TRY(journal_open(engine->home->store, stored, replay_frame, &replay, &engine->journal));
    TRY(replay.error);
    spare_keep(engine->home);
    choose_origin(engine);
    return saver_start(engine->saver, stored);
}

int engine_open(const Home *home, Engine **engine)
{
    // Left alone, glibc raises both after one large file, and then holds on to tens of megabytes.
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
    mallopt(M_TRIM_THRESHOLD, LARGE_BLOCK);
    // Threads take turns anyway. Each further arena would keep what it frees, and map 64 MiB.
    mallopt(M_ARENA_MAX, 1);
    Engine *opened = g_new0(Engine, 1);
    pthread_mutex_init(&opened->lock, NULL);
    pthread_cond_init(&opened->progress, NULL);
    opened->home = home;
    opened->packed = g_byte_array_new();

    opened->self = (Writer){random_id(), getpid(), geteuid(), getegid(), "gcdafs", NULL, INT64_MAX};
    opened->source_hashes = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    const int status = recover(opened);
    if (status < 0)
        engine_free(opened);
    else
        *engine = opened;
    return status;
}

int engine_close(Engine *engine)
{
    engine->before_waiting = NULL;
    engine_enter(engine);
    intake_log_refusals(engine);
    const int status = engine_save(engine);
    engine_leave(engine, 0);
    engine_free(engine);
    return status;
}

void engine_enter(Engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    if (engine->collector)
        collector_drain(engine->collector);
}

int engine_leave(Engine *engine, int status)
{
    // An earlier frame that is still unwritten is no fault of a request that changed nothing.
    const bool changed = engine->state.counters.frame == journal_open_frame(engine->journal);
    const int flushed = changed ? engine_flush(engine) : 0;
    pthread_mutex_unlock(&engine->lock);
    return status < 0 || flushed == 0 ? status : flushed;
}

static int note_journal_result(Engine *engine, int result)
{
    if (result < 0 && result != engine->journal_error)
        say("cannot write the journal of %s: %s", engine->home->path, strerror(-result));
    engine->journal_error = result;
    return result;
}

int engine_afford(Engine *engine, size_t size)
{
    const int status = memory_for_new_data(MEMORY_OVERHEAD + MEMORY_GROWTH * size);
    if (status < 0 && !engine->short_of_memory)
        say("%s is at its memory budget, half of %" PRIu64 " MiB, and refuses new data",
            engine->home->path, memory_cap() / MIB);
    engine->short_of_memory = status < 0;
    return status;
}

int engine_reserve(Engine *engine, size_t size)
{
    if (size)
        TRY(engine_afford(engine, size));
    TRY(saver_check_backlog(engine->saver));
    return note_journal_result(engine, journal_reserve(engine->journal, size + CHANGE_OVERHEAD));
}

int engine_apply(Engine *engine, Change change)
{
    if (!change.time)
        change.time = (uint64_t)now();
    // Encoded first, since it may point into what it replaces.
    GByteArray *buffer = journal_buffer(engine->journal);
    const guint before = buffer->len;
    const uint64_t last_frame = engine->state.counters.frame;
    change_encode(&change, buffer);
    engine->state.counters.frame = journal_open_frame(engine->journal);
    const int status = state_apply(&engine->state, &change);
    if (status < 0) {
        g_byte_array_set_size(buffer, before);
        engine->state.counters.frame = last_frame;
    }
    return status;
}

int engine_flush(Engine *engine)
{
    const int status = journal_flush(engine->journal);
    saver_notice(engine->saver);
    return status < 0 ? note_journal_result(engine, status) : 0;
}

int engine_save(Engine *engine)
{
    return saver_wait(engine->saver, saver_cut(engine->saver));
}

static void prepare_to_wait(Engine *engine)
{
    engine_flush(engine);
    if (engine->before_waiting)
        engine->before_waiting();
}

void engine_step_out(Engine *engine)
{
    prepare_to_wait(engine);
    pthread_mutex_unlock(&engine->lock);
}

void engine_step_in(Engine *engine)
{
    pthread_mutex_lock(&engine->lock);
}

void engine_await(Engine *engine)
{
    prepare_to_wait(engine);
    pthread_cond_wait(&engine->progress, &engine->lock);
}

void engine_set_fact(Engine *engine, const char *key, Span value)
{
    const Span held = state_fact(&engine->state, key);
    if (held.size != value.size || (value.size && memcmp(held.data, value.data, value.size) != 0))
        engine_apply(engine, (Change){.op = OP_FACT, .name = key, .data = value});
}

void engine_set_fact_number(Engine *engine, const char *key, uint64_t number)
{
    uint8_t bytes[WIRE_NUMBER_MAX];
    const size_t size = number ? (size_t)(wire_encode(bytes, number) - bytes) : 0;
    engine_set_fact(engine, key, (Span){bytes, size});
}

void engine_log(Engine *engine, EventKind kind, const Writer *writer, const char *detail,
                uint64_t objects)
{
    engine_apply(engine, (Change){.op = OP_EVENT,
                                  .kind = kind,
                                  .key = writer->run,
                                  .pid = (uint64_t)writer->pid,
                                  .command = writer->command,
                                  .label = writer->label,
                                  .detail = detail,
                                  .number = objects});
}
