#include "fs/engine/engine.h"

#include "fs/base/log.h"
#include "fs/base/memory.h"
#include "fs/base/outside.h"
#include "fs/engine/engine_private.h"
#include "fs/engine/saver.h"
#include "fs/engine/snapshot_cache.h"
#include "fs/store/disk_space.h"

#include <inttypes.h>

#define FACT_IDENTITY "identity"
#define CHANGE_OVERHEAD ((size_t)64 * 1024) // names, labels, and the small changes around the data

// Data passes through the journal's buffer, which doubles, then becomes a tally and a record.
enum { MEMORY_GROWTH = 6, MEMORY_OVERHEAD = 2048 };

// The engine whose lock this thread holds.
static _Thread_local const Engine *locked;

#define ASSERT_LOCKED(engine) g_assert(locked == (engine))

typedef struct {
    State *state;
    int error;
} Replay;

static void replay_frame(uint64_t frame, Span changes, void *context)
{
    Replay *replay = context;
    replay->state->progress.frame = frame;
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
    const uint64_t last = state_fact_number(&engine->state, FACT_IDENTITY);
    engine->started = now();
    engine->inherited = last ? engine->state.progress.origin : 0;
    engine->may_be_copy = last != identity;
    if (!engine->may_be_copy)
        return;
    engine_apply(engine, (Change){.op = OP_ORIGIN, .new_origin = random_id()});
    engine_set_fact_number(engine, FACT_IDENTITY, identity);
}

static void engine_free(Engine *engine, View **live)
{
    g_clear_pointer(&engine->saver, saver_free);
    g_clear_pointer(&engine->journal, journal_close);
    snapshot_cache_forget(engine, INT64_MAX);
    g_byte_array_unref(engine->packed);
    if (engine->parsed)
        counts_clear(engine->parsed);
    g_free(engine->parsed);
    counts_clear(&engine->parsed_module);
    g_clear_pointer(&engine->told_of_modules, g_hash_table_unref);
    g_clear_pointer(&engine->unknown_versions, g_hash_table_unref);
    if (live)
        *live = g_steal_pointer(&engine->state.live);
    const bool was_open = engine->state.store != NULL;
    state_clear(&engine->state);
    if (was_open)
        // Closing the store has freed room, which can refill the reserve.
        disk_space_hold_back(engine->home);
    module_watch_free(engine->module_watch);
    source_hashes_free(engine->source_hashes);
    read_programs_free(engine->programs);
    pthread_cond_destroy(&engine->progress);
    pthread_mutex_destroy(&engine->lock);
    g_free(engine);
}

static int recover(Engine *engine)
{
    State *state = &engine->state;
    TRY(saver_new(engine, &engine->saver));
    TRY(state_load(state, engine->home));
    const uint64_t stored = state->progress.frame;
    Replay replay = {state, 0};
    TRY(journal_open(engine->home->store, stored, replay_frame, &replay, &engine->journal));
    TRY(replay.error);
    disk_space_hold_back(engine->home);
    engine_step_in(engine);
    choose_origin(engine);
    engine_unlock(engine);
    return saver_start(engine->saver, stored);
}

int engine_open(const Home *home, Engine **engine)
{
    Engine *opened = g_new0(Engine, 1);
    pthread_mutex_init(&opened->lock, NULL);
    pthread_cond_init(&opened->progress, NULL);
    opened->home = home;
    opened->packed = g_byte_array_new();

    opened->self = (Writer){random_id(), getpid(), geteuid(), getegid(), "gcdafs", NULL, INT64_MAX};
    opened->module_watch = module_watch_new();
    opened->source_hashes = source_hashes_new();
    opened->programs = read_programs_new();
    const int status = recover(opened);
    if (status < 0)
        engine_free(opened, NULL);
    else
        *engine = opened;
    return status;
}

int engine_close(Engine *engine, View **live)
{
    engine->before_waiting = NULL;
    engine_enter(engine);
    const int status = engine_save(engine);
    engine_leave(engine, 0);
    engine_free(engine, live);
    return status;
}

const Home *engine_home(const Engine *engine)
{
    return engine->home;
}

const Writer *engine_self(const Engine *engine)
{
    return &engine->self;
}

const State *engine_state(const Engine *engine)
{
    ASSERT_LOCKED(engine);
    return &engine->state;
}

void engine_set_source(Engine *engine, DumpSource source)
{
    ASSERT_LOCKED(engine);
    engine->source = source;
}

void engine_before_waiting(Engine *engine, void (*call)(WaitKind kind))
{
    ASSERT_LOCKED(engine);
    engine->before_waiting = call;
}

void engine_step_in(Engine *engine)
{
    g_assert(!locked);
    if (pthread_mutex_trylock(&engine->lock) != 0) {
        engine->contenders++;
        pthread_mutex_lock(&engine->lock);
        engine->contenders--;
    }
    locked = engine;
    outside_forbid(true);
}

void engine_unlock(Engine *engine)
{
    ASSERT_LOCKED(engine);
    locked = NULL;
    outside_forbid(false);
    pthread_mutex_unlock(&engine->lock);
}

void engine_enter(Engine *engine)
{
    engine_step_in(engine);
    if (engine->source.take_waiting)
        engine->source.take_waiting(engine->source.context);
}

int engine_leave(Engine *engine, int status)
{
    // An earlier frame that is still unwritten is no fault of a request that changed nothing.
    const bool changed = engine->state.progress.frame == engine_next_frame(engine);
    const int flushed = changed ? engine_flush(engine) : 0;
    engine_unlock(engine);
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
    ASSERT_LOCKED(engine);
    const int status = memory_for_new_data(MEMORY_OVERHEAD + MEMORY_GROWTH * size);
    if (status < 0 && !engine->short_of_memory)
        say("%s is at its memory budget, half of %" PRIu64 " MiB, and refuses new data",
            engine->home->path, memory_cap() / MIB);
    engine->short_of_memory = status < 0;
    return status;
}

int engine_reserve(Engine *engine, size_t size)
{
    ASSERT_LOCKED(engine);
    if (size)
        TRY(engine_afford(engine, size));
    TRY(saver_check_backlog(engine->saver));
    return note_journal_result(engine, journal_reserve(engine->journal, size + CHANGE_OVERHEAD));
}

char *engine_problem(Engine *engine)
{
    ASSERT_LOCKED(engine);
    if (engine->short_of_memory && engine_afford(engine, MIB / 4) < 0)
        return g_strdup_printf("new dumps are refused: the memory budget, half of %" PRIu64
                               " MiB, is used up",
                               memory_cap() / MIB);
    if (engine->journal_error)
        return g_strdup_printf("new dumps are refused: cannot write the journal: %s",
                               strerror(-engine->journal_error));
    return g_strdup(saver_problem(engine->saver));
}

int engine_try(Engine *engine, Change change)
{
    ASSERT_LOCKED(engine);
    if (!change.time)
        change.time = (uint64_t)now();
    // Encoded first, since it may point into what it replaces.
    GByteArray *buffer = journal_buffer(engine->journal);
    const guint before = buffer->len;
    const uint64_t last_frame = engine->state.progress.frame;
    change_encode(&change, buffer);
    engine->state.progress.frame = journal_open_frame(engine->journal);
    const int status = state_apply(&engine->state, &change);
    if (status < 0) {
        g_byte_array_set_size(buffer, before);
        engine->state.progress.frame = last_frame;
    }
    return status;
}

void engine_apply(Engine *engine, Change change)
{
    // Nothing has changed if it fails, so the daemon can go on. Tests make this fatal.
    if (engine_try(engine, change) < 0)
        g_critical("a change of kind %" PRIu64 " does not fit the state", change.op);
}

uint64_t engine_next_frame(const Engine *engine)
{
    ASSERT_LOCKED(engine);
    return journal_open_frame(engine->journal);
}

uint64_t engine_unsaved_bytes(const Engine *engine)
{
    ASSERT_LOCKED(engine);
    return journal_bytes_since_rotation(engine->journal);
}

void engine_throttle(Engine *engine)
{
    ASSERT_LOCKED(engine);
    saver_throttle(engine->saver);
}

bool engine_has_notes_due(const Engine *engine)
{
    ASSERT_LOCKED(engine);
    return saver_has_notes_due(engine->saver);
}

void engine_hold_labels(Engine *engine)
{
    ASSERT_LOCKED(engine);
    engine->state.label_holders++;
}

void engine_release_labels(Engine *engine)
{
    ASSERT_LOCKED(engine);
    engine->state.label_holders--;
}

int engine_flush(Engine *engine)
{
    ASSERT_LOCKED(engine);
    const int status = journal_flush(engine->journal);
    saver_notice(engine->saver);
    return status < 0 ? note_journal_result(engine, status) : 0;
}

uint64_t engine_begin_saving(Engine *engine)
{
    ASSERT_LOCKED(engine);
    return saver_cut(engine->saver);
}

int engine_await_saved(Engine *engine, uint64_t frame)
{
    ASSERT_LOCKED(engine);
    return saver_wait(engine->saver, frame);
}

int engine_save(Engine *engine)
{
    return engine_await_saved(engine, engine_begin_saving(engine));
}

static void prepare_to_wait(Engine *engine, WaitKind kind)
{
    engine_flush(engine);
    if (engine->before_waiting)
        engine->before_waiting(kind);
}

void engine_step_out(Engine *engine)
{
    prepare_to_wait(engine, WAIT_LONG);
    engine_unlock(engine);
}

void engine_step_out_briefly(Engine *engine)
{
    prepare_to_wait(engine, WAIT_USUALLY_BRIEF);
    engine_unlock(engine);
}

void engine_give_way(Engine *engine)
{
    ASSERT_LOCKED(engine);
    if (!engine->contenders)
        return;
    engine_step_out_briefly(engine);
    engine_step_in(engine);
}

void engine_wake_waiters(Engine *engine)
{
    ASSERT_LOCKED(engine);
    pthread_cond_broadcast(&engine->progress);
}

void engine_await(Engine *engine)
{
    prepare_to_wait(engine, WAIT_LONG);
    pthread_cond_wait(&engine->progress, &engine->lock);
}

void engine_await_until(Engine *engine, int64_t time)
{
    prepare_to_wait(engine, WAIT_LONG);
    const struct timespec until = timespec_of(time);
    pthread_cond_timedwait(&engine->progress, &engine->lock, &until);
}

void engine_set_fact(Engine *engine, const char *key, Span value)
{
    const Span held = state_fact(engine_state(engine), key);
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
                                  .run = writer->run,
                                  .pid = (uint64_t)writer->pid,
                                  .command = writer->command,
                                  .label = writer->label,
                                  .detail = detail,
                                  .objects = objects});
}
