// The collector's thread, and its life.
#include "fs/run/collector_private.h"

#include "fs/base/log.h"
#include "fs/run/released_spool.h"
#include "fs/run/stand_ins.h"

// The library wakes the thread only if it has to wait. Otherwise dumps are taken in batches.
#define BATCH_NS (NS_PER_SECOND / 10)

void collector_enter(Collector *collector)
{
    if (collector->engine)
        engine_step_in(collector->engine);
    else
        pthread_mutex_lock(&collector->lock_without_engine);
}

void collector_leave(Collector *collector)
{
    if (collector->engine)
        engine_leave(collector->engine, 0);
    else
        pthread_mutex_unlock(&collector->lock_without_engine);
}

Ending collector_last_ending(const Collector *collector)
{
    return collector->engine
               ? settings_rules(engine_state(collector->engine)->live->settings, "").last_ending
               : ENDING_IN_CALLS;
}

static void take_waiting(void *collector)
{
    collector_drain(collector);
}

static void count_dump(void *context, const Writer *writer, const char *path)
{
    sessions_count(((Collector *)context)->sessions, writer, path);
}

static void note_loss(void *context, const Node *node)
{
    Collector *collector = context;
    g_autofree char *path = collector->mounted ? NULL : node_path(node);
    if (path && state_has_written(engine_state(collector->engine), path))
        lagging_add(collector->lagging, path);
}

static bool note_left_out(void *context, const char *path, uint32_t version)
{
    return sessions_note_left_out(((Collector *)context)->sessions, path, version);
}

static void become_source(Collector *collector)
{
    engine_set_source(collector->engine,
                      (DumpSource){take_waiting, count_dump, note_loss, note_left_out, collector});
}

static bool is_same_file(int fd, const char *path)
{
    struct stat held;
    struct stat named;
    if (stat(path, &named) < 0) // "could not look" is not "gone"
        return errno != ENOENT && errno != ENOTDIR;
    return fstat(fd, &held) == 0 && held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

static bool has_lost_its_store(const Collector *collector)
{
    if (!collector->engine || collector->mounted)
        return false;
    const Home *home = engine_home(collector->engine);
    g_autofree char *store = g_build_filename(home->path, STORE_NAME, NULL);
    return !is_same_file(home->directory, home->path) || !is_same_file(home->store, store);
}

static bool has_labels_or_snapshots(const Engine *engine)
{
    FOR_EACH (const Snapshot, snapshot, engine_state(engine)->snapshots)
        if (!snapshot->automatic)
            return true;
    g_autofree bool *used = view_labels_in_use(engine_state(engine)->live);
    for (LabelId label = DEFAULT_LABEL + 1; label < labels_count(engine_state(engine)->labels);
         label++)
        if (used[label])
            return true;
    return false;
}

// This and the next are called with the lock, and let go of it meanwhile.
static void close_engine(Collector *collector, bool delete_store)
{
    Engine *engine = collector->engine;
    struct stat link;
    const bool store_stays =
        fstatat(engine_home(engine)->directory, STORE_NAME, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISLNK(link.st_mode);
    // Much fails in a directory that is gone, and is no news to whoever removed it.
    g_autoptr(GPtrArray) unheard = g_ptr_array_new_with_free_func(g_free);
    GPtrArray *outer = log_capture(unheard);
    struct stat directory;
    if (fstat(engine_home(engine)->directory, &directory) == 0 && directory.st_nlink > 0)
        collector_write_all(collector);
    stand_ins_remove_all(engine);
    log_capture(outer);
    if (!store_stays && has_labels_or_snapshots(engine))
        say("%s/" STORE_NAME " was removed or moved meanwhile, and with it the labels and "
            "snapshots from before",
            engine_home(engine)->path);
    collector_leave(collector);

    pthread_rwlock_wrlock(&collector->engine_in_use);
    engine_step_in(engine);
    engine_set_source(engine, (DumpSource){0});
    engine_leave(engine, 0);
    collector->engine = NULL;
    collector->mirror = NULL;
    spool_set_home(collector->spool, -1, -1);
    lagging_free(collector->lagging);
    collector->lagging = lagging_new();
    log_capture(unheard);
    collector->keeper.close(collector->keeper.context, delete_store && !store_stays);
    log_capture(outer);
    collector->stuck = false;
    collector->spool->header->state |= SPOOL_SERVING;
    collector_enter(collector);
    pthread_rwlock_unlock(&collector->engine_in_use);
}

static void open_engine(Collector *collector)
{
    collector_leave(collector);
    pthread_rwlock_wrlock(&collector->engine_in_use);
    collector->mirror = collector->keeper.open(collector->keeper.context);
    collector->engine = collector->mirror ? mirror_engine(collector->mirror) : NULL;
    collector_enter(collector);
    if (collector->engine)
        become_source(collector);
    if (!collector->engine || collector_open_spool(collector) < 0) {
        collector->has_given_up = !collector->engine;
        collector->stuck = true;
        collector->spool->header->state &= ~(uint32_t)SPOOL_SERVING;
    }
    pthread_rwlock_unlock(&collector->engine_in_use);
}

static void drain(Collector *collector)
{
    if (has_lost_its_store(collector)) {
        if (!is_same_file(engine_home(collector->engine)->directory,
                          engine_home(collector->engine)->path))
            collector_drain_fully(collector); // they were meant for the directory as it was
        close_engine(collector, false);
    }
    int status = collector_drain_fully(collector);
    if (status == -EAGAIN && !collector->has_given_up) {
        open_engine(collector);
        status = collector_drain_fully(collector);
    }
    if (collector->stuck && status == 0 && collector->engine &&
        engine_reserve(collector->engine, 0) == 0)
        collector_open_spool(collector);
}

// A request is answered only after all that was handed over before it, in whatever ring.
static void answer_requests(Collector *collector)
{
    guint count = collector->requests.length;
    if (count)
        drain(collector);
    for (; count > 0; count--) {
        if (collector_answer_request(collector))
            continue;
        if (collector->engine)
            close_engine(collector, true);
        else
            open_engine(collector);
        collector_finish_request(collector);
    }
}

// Returns how long to sleep.
static int64_t work(Collector *collector)
{
    Spool *spool = collector->spool;
    const uint32_t wanted =
        atomic_fetch_and(&spool->header->state, ~(uint32_t)(SPOOL_URGENT | SPOOL_CROWDED));
    if (wanted & SPOOL_CROWDED)
        spool_add_ring(spool);
    spool_free_abandoned(spool);

    g_autoptr(GPtrArray) said = g_ptr_array_new_with_free_func(g_free);
    log_capture(said);
    drain(collector);
    const bool has_waiters = (wanted & SPOOL_URGENT) || collector->requests.length;
    answer_requests(collector);
    const bool is_busy =
        collector->requests.length || (!has_waiters && collector_write_when_idle(collector));
    collector_publish_lag(collector);
    log_capture(NULL);
    sessions_tell(collector->sessions, said);
    if (has_waiters)
        spool_announce_progress(spool);
    return is_busy ? 0 : BATCH_NS;
}

static void *serve(void *context)
{
    Collector *collector = context;
    collector_enter(collector);
    while (!collector->stopping) {
        if (collector->mounted && !collector->awaits_session && !collector->stuck &&
            !sessions_exist(collector->sessions))
            collector_close_spool(collector, false);
        if (!collector->spool) {
            engine_await(collector->engine);
            continue;
        }
        const int64_t pause = work(collector);
        Spool *spool = collector->spool;
        collector_leave(collector);
        spool_sleep(spool, pause);
        collector_enter(collector);
    }
    collector_leave(collector);
    return NULL;
}

static Collector *collector_new(Mirror *mirror, const StoreKeeper *keeper)
{
    Collector *collector = g_new(Collector, 1);
    *collector = (Collector){.engine = mirror_engine(mirror),
                             .mirror = mirror,
                             .engine_in_use = PTHREAD_RWLOCK_INITIALIZER,
                             .lock_without_engine = PTHREAD_MUTEX_INITIALIZER,
                             .keeper = keeper ? *keeper : (StoreKeeper){0},
                             .mounted = !keeper,
                             .sessions = sessions_new(),
                             .image = g_byte_array_new(),
                             .lagging = lagging_new(),
                             .last_dump = now(),
                             .end_lock = PTHREAD_MUTEX_INITIALIZER,
                             .end_changed = PTHREAD_COND_INITIALIZER};
    return collector;
}

static void collector_free(Collector *collector)
{
    sessions_free(collector->sessions);
    lagging_free(collector->lagging);
    g_byte_array_unref(collector->image);
    g_free(collector);
}

// The processes of a session that is still open may be in mid-dump. Its `run` comes for the rest.
static void finish(Collector *collector)
{
    collector_enter(collector);
    collector_close_spool(collector, sessions_exist(collector->sessions));
    if (collector->engine)
        engine_set_source(collector->engine, (DumpSource){0});
    collector_leave(collector);
    collector_free(collector);
}

static int take_what_was_left(Collector *collector)
{
    const int status = released_spool_take_in(collector->engine);
    collector_adopt_spool(collector);
    collector_drain_fully(collector);
    return status;
}

int collector_recover(Mirror *mirror)
{
    Engine *engine = mirror_engine(mirror);
    Collector *collector = collector_new(mirror, NULL);
    engine_step_in(engine);
    const int status = engine_leave(engine, take_what_was_left(collector));
    finish(collector);
    return status;
}

int collector_start(Mirror *mirror, const StoreKeeper *keeper, Collector **started)
{
    Engine *engine = mirror_engine(mirror);
    Collector *collector = collector_new(mirror, keeper);
    engine_step_in(engine);
    int status = take_what_was_left(collector);
    become_source(collector);
    if (status == 0 && (keeper || collector->spool))
        status = collector_open_spool(collector);
    if (!keeper && (status == -ENOSPC || status == -EDQUOT)) { // users must be able to make room
        collector->stuck = collector->spool != NULL;
        status = 0;
    }
    const int error = status < 0 ? 0 : pthread_create(&collector->thread, NULL, serve, collector);
    engine_leave(engine, 0);
    if (error)
        status = fail(error, "cannot start a thread: %s", strerror(error));
    if (status < 0)
        finish(collector);
    else
        *started = collector;
    return status;
}

void collector_stop(Collector *collector)
{
    if (!collector)
        return;
    pthread_rwlock_rdlock(&collector->engine_in_use);
    collector_enter(collector);
    collector->stopping = true;
    if (collector->spool)
        spool_wake(collector->spool, SPOOL_CLOSING);
    if (collector->engine)
        engine_wake_waiters(collector->engine);
    collector_leave(collector);
    pthread_rwlock_unlock(&collector->engine_in_use);
    pthread_join(collector->thread, NULL);
    finish(collector);
}

// The thread sees to a store that is gone, and to the records that come while there is none.
Engine *collector_hold(Collector *collector)
{
    for (;; g_usleep(1000)) {
        pthread_rwlock_rdlock(&collector->engine_in_use);
        if (collector->engine ? !has_lost_its_store(collector)
                              : collector->has_given_up || !spool_has_records(collector->spool))
            return collector->engine;
        spool_wake(collector->spool, SPOOL_URGENT);
        pthread_rwlock_unlock(&collector->engine_in_use);
    }
}

void collector_release(Collector *collector)
{
    pthread_rwlock_unlock(&collector->engine_in_use);
}
