#include "fs/mount/fuse_loop.h"

#include "fs/base/log.h"

#include <linux/fuse.h>
#include <sys/ioctl.h>

#define SIGNAL_INTERRUPT SIGURG
#define WATCH_US 10000

enum {
    READERS_MAX = 8,
    SURPLUS_READER_REQUESTS = 16, // so that a reader lasts from one file of a dump to the next
};

struct FuseLoop {
    struct fuse_session *session;
    Served *served;
    SavedInit *init;
    atomic_bool stopping;
    unsigned fewest_readers, most_readers;
    atomic_uint reading; // readers that are not relieved
    pthread_t watcher;
    atomic_bool watching;
    pthread_mutex_t lock; // guards all below; taken after the engine's
    pthread_cond_t ended, watcher_needed;
    GPtrArray *readers;
    bool watcher_ends;
};

typedef enum {
    READER_READY,
    READER_WATCHED,  // its request waits for something that is usually brief
    READER_OVERDUE,  // and the watcher has seen that
    READER_RELIEVED, // it reads no further request
} ReaderState;

typedef struct {
    FuseLoop *loop;
    pthread_t thread;
    _Atomic ReaderState state;
    unsigned surplus_for; // requests
    bool done;            // guarded by the loop's lock
} RequestReader;

static _Thread_local RequestReader *current_reader;

static void remember_init(SavedInit *init, const struct fuse_buf *buffer)
{
    const struct fuse_in_header *header = buffer->mem;
    if (init->size == 0 && header->opcode == FUSE_INIT && buffer->size <= sizeof init->request) {
        memcpy(init->request, buffer->mem, buffer->size);
        init->size = buffer->size;
    }
}

static bool start_reader(FuseLoop *loop);

// For small dumps, more readers cost more in waking than they bring. Large ones keep a reader each
// busy, and without one the scheduler piles their writers onto one processor.
static void adjust_readers(RequestReader *reader)
{
    FuseLoop *loop = reader->loop;
    const unsigned wanted =
        CLAMP(mount_large_dumps(loop->served->mount), loop->fewest_readers, loop->most_readers);
    unsigned reading = loop->reading;
    reader->surplus_for = reading > wanted ? reader->surplus_for + 1 : 0;
    if (reading < wanted && atomic_compare_exchange_strong(&loop->reading, &reading, reading + 1))
        loop->reading -= !start_reader(loop);
    else if (reader->surplus_for > SURPLUS_READER_REQUESTS &&
             atomic_compare_exchange_strong(&loop->reading, &reading, reading - 1))
        reader->state = READER_RELIEVED;
}

static bool change_state(RequestReader *reader, ReaderState from, ReaderState to)
{
    return atomic_compare_exchange_strong(&reader->state, &from, to);
}

// Returns false if it has been relieved.
static bool end_watch(RequestReader *reader)
{
    return reader->state == READER_READY || change_state(reader, READER_WATCHED, READER_READY) ||
           change_state(reader, READER_OVERDUE, READER_READY);
}

static void *read_requests(void *context)
{
    RequestReader *reader = current_reader = context;
    FuseLoop *loop = reader->loop;
    struct fuse_buf buffer = {0};
    while (reader->state != READER_RELIEVED && !loop->stopping) {
        const int size = fuse_session_receive_buf(loop->session, &buffer);
        if (size == -EINTR)
            continue;
        if (size <= 0) {
            kill(getpid(), SIGNAL_UNMOUNTED);
            break;
        }
        remember_init(loop->init, &buffer);
        fuse_session_process_buf(loop->session, &buffer);
        if (end_watch(reader))
            adjust_readers(reader);
    }
    free(buffer.mem);
    pthread_mutex_lock(&loop->lock);
    reader->done = true;
    pthread_cond_broadcast(&loop->ended);
    pthread_mutex_unlock(&loop->lock);
    return NULL;
}

static void join_ended(FuseLoop *loop)
{
    for (guint i = loop->readers->len; i-- > 0;) {
        const RequestReader *reader = loop->readers->pdata[i];
        if (reader->done) {
            pthread_join(reader->thread, NULL);
            g_ptr_array_remove_index_fast(loop->readers, i);
        }
    }
}

// The caller holds the loop's lock.
static bool add_reader(FuseLoop *loop)
{
    RequestReader *reader = g_new(RequestReader, 1);
    *reader = (RequestReader){.loop = loop};
    const bool started = pthread_create(&reader->thread, NULL, read_requests, reader) == 0;
    if (started)
        g_ptr_array_add(loop->readers, reader);
    else
        g_free(reader);
    return started;
}

static bool start_reader(FuseLoop *loop)
{
    pthread_mutex_lock(&loop->lock);
    join_ended(loop);
    const bool started = add_reader(loop);
    pthread_mutex_unlock(&loop->lock);
    return started;
}

// Returns whether any reader is left to watch.
static bool relieve_overdue(FuseLoop *loop)
{
    bool any = false;
    join_ended(loop);
    for (guint i = loop->readers->len; i-- > 0;) {
        RequestReader *reader = loop->readers->pdata[i];
        if (reader->state == READER_OVERDUE && add_reader(loop))
            loop->reading += !change_state(reader, READER_OVERDUE, READER_RELIEVED);
        change_state(reader, READER_WATCHED, READER_OVERDUE);
        any |= reader->state == READER_OVERDUE;
    }
    return any;
}

// A new thread costs more than the stat that most brief waits are for. So only a reader that turns
// out to be slow is relieved.
static void *watch_readers(void *context)
{
    FuseLoop *loop = context;
    pthread_mutex_lock(&loop->lock);
    while (!loop->watcher_ends) {
        if (!loop->watching) {
            pthread_cond_wait(&loop->watcher_needed, &loop->lock);
            continue;
        }
        pthread_mutex_unlock(&loop->lock);
        g_usleep(WATCH_US);
        pthread_mutex_lock(&loop->lock);
        loop->watching = false;
        if (relieve_overdue(loop))
            loop->watching = true;
    }
    pthread_mutex_unlock(&loop->lock);
    return NULL;
}

static void before_waiting(WaitKind kind)
{
    RequestReader *reader = current_reader;
    if (!reader)
        return;
    FuseLoop *loop = reader->loop;
    if (kind == WAIT_LONG) {
        if (end_watch(reader) && start_reader(loop))
            reader->state = READER_RELIEVED;
    } else if (change_state(reader, READER_READY, READER_WATCHED) &&
               !atomic_exchange(&loop->watching, true)) {
        pthread_mutex_lock(&loop->lock);
        pthread_cond_signal(&loop->watcher_needed);
        pthread_mutex_unlock(&loop->lock);
    }
}

static int open_session(int device, Served *served, struct fuse_session **session)
{
    auto_fd clone = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    uint32_t original = (uint32_t)device;
    if (clone < 0 || ioctl(clone, FUSE_DEV_IOC_CLONE, &original) < 0)
        return fail_errno("cannot open /dev/fuse");
    struct fuse_args arguments = FUSE_ARGS_INIT(1, (char *[]){(char *)"gcdafs"});
    *session = fuse_session_new(&arguments, &fuse_ops, sizeof fuse_ops, served);
    fuse_opt_free_args(&arguments);
    g_autofree char *path = g_strdup_printf("/dev/fd/%d", clone);
    if (*session && fuse_session_mount(*session, path) == 0) {
        steal_fd(&clone);
        return 0;
    }
    g_clear_pointer(session, fuse_session_destroy);
    return fail(EIO, "cannot start the FUSE session");
}

static void do_nothing(int signal)
{
    (void)signal;
}

int fuse_loop_start(int device, SavedInit *init, Served *served, FuseLoop **loop)
{
    struct fuse_session *session = NULL;
    TRY(open_session(device, served, &session));
    served->session = session;
    if (init->size)
        fuse_session_process_buf(session,
                                 &(struct fuse_buf){.size = init->size, .mem = init->request});
    sigaction(SIGNAL_INTERRUPT, &(struct sigaction){.sa_handler = do_nothing}, NULL);

    const unsigned processors = g_get_num_processors();
    const unsigned readers = CLAMP(processors / 2, 1, READERS_MAX);
    *loop = g_new(FuseLoop, 1);
    **loop = (FuseLoop){.session = session,
                        .served = served,
                        .init = init,
                        .fewest_readers = readers,
                        .most_readers = MIN(processors, READERS_MAX),
                        .reading = readers,
                        .readers = g_ptr_array_new_with_free_func(g_free)};
    pthread_mutex_init(&(*loop)->lock, NULL);
    pthread_cond_init(&(*loop)->ended, NULL);
    pthread_cond_init(&(*loop)->watcher_needed, NULL);
    if (pthread_create(&(*loop)->watcher, NULL, watch_readers, *loop) != 0)
        g_error("cannot start a thread");
    engine_step_in(served->engine);
    engine_before_waiting(served->engine, before_waiting);
    engine_leave(served->engine, 0);
    for (unsigned left = readers; left > 0; left--)
        if (!start_reader(*loop))
            g_error("cannot start a thread");
    return 0;
}

void fuse_loop_stop(FuseLoop *loop, int64_t grace)
{
    const int64_t deadline = now() + grace;
    pthread_mutex_lock(&loop->lock);
    for (join_ended(loop); loop->readers->len > 0; join_ended(loop)) {
        if (now() >= deadline) {
            loop->stopping = true;
            FOR_EACH (const RequestReader, reader, loop->readers)
                pthread_kill(reader->thread, SIGNAL_INTERRUPT);
        }
        const struct timespec soon = timespec_of(now() + NS_PER_SECOND / 50);
        pthread_cond_timedwait(&loop->ended, &loop->lock, &soon);
    }
    loop->watcher_ends = true;
    pthread_cond_signal(&loop->watcher_needed);
    pthread_mutex_unlock(&loop->lock);
    pthread_join(loop->watcher, NULL);
    pthread_cond_destroy(&loop->watcher_needed);
    fuse_session_destroy(loop->session);
    pthread_cond_destroy(&loop->ended);
    pthread_mutex_destroy(&loop->lock);
    g_ptr_array_unref(loop->readers);
    g_free(loop);
}
