#include "fs/run/host.h"

#include "fs/base/daemon.h"
#include "fs/base/log.h"
#include "fs/control/client.h"
#include "fs/control/control.h"
#include "fs/mirror/mirror.h"
#include "fs/run/collector.h"
#include "fs/run/spool_names.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>

// Another command may be using the new store for a moment.
#define LOCK_PATIENCE (5 * NS_PER_SECOND)

typedef struct {
    Home *home;
    char *directory;
    char *linked_store; // NULL if the store lies in DIR
    Engine *engine;
    Collector *collector;
    GBytes *settings; // for a new store, after the command has removed the old one
    int listener;
    GPtrArray *controls;    // one for each store; a `run` stays connected to an earlier one
    atomic_bool has_looked; // at DIR, just now
} Host;

static int look_at_directory(Engine *engine, const Writer *writer, const json_t *request,
                             json_t *result)
{
    (void)writer, (void)request, (void)result;
    TRY(mirror_take_in(engine, MIRROR_COUNTS));
    collector_follow_directory(engine->collector);
    return 0;
}

static int write_directory(Engine *engine, const Writer *writer, const json_t *request,
                           json_t *result)
{
    (void)writer, (void)request, (void)result;
    const int status = mirror_is_behind(engine) ? mirror_sync(engine, MIRROR_COUNTS) : 0;
    collector_follow_directory(engine->collector);
    return status;
}

// Adds the messages of `step` to `reply`, and its error if that is the first. Takes `step`.
static void add_step(json_t *reply, json_t *step)
{
    json_array_extend(json_object_get(reply, "messages"), json_object_get(step, "messages"));
    if (!json_count_at(reply, "error"))
        json_object_set(reply, "error", json_object_get(step, "error"));
    json_decref(step);
}

// Commands see and leave the directory as they would with no host.
static json_t *answer_with_engine(Host *host, Engine *engine, const json_t *request)
{
    const char *verb = json_text_at(request, "verb");
    json_t *reply = json_pack("{si s[]}", "error", 0, "messages");
    if (!atomic_exchange(&host->has_looked, false) && g_strcmp0(verb, "run-end") != 0)
        add_step(reply, requests_answer_with(engine, request, look_at_directory));
    json_object_set_new(reply, "error",
                        json_integer(0)); // what changes counts is refused further on
    json_t *answered = requests_answer(engine, request);
    json_object_set(reply, "result", json_object_get(answered, "result"));
    add_step(reply, answered);
    if (g_strcmp0(verb, "status") == 0)
        json_object_set_new(json_object_get(reply, "result"), "pid", json_integer(getpid()));
    if (client_verb_edits(verb) || json_flag_at(request, "fresh"))
        add_step(reply, requests_answer_with(engine, request, write_directory));
    return reply;
}

static json_t *answer(const json_t *request, void *context)
{
    Host *host = context;
    Engine *engine = collector_hold(host->collector);
    json_t *reply = engine ? answer_with_engine(host, engine, request)
                           : collector_answer_without_store(host->collector, request);
    collector_release(host->collector);
    return reply;
}

static int start_engine(Host *host)
{
    TRY(engine_open(host->home, &host->engine));
    engine_step_in(host->engine);
    if (host->settings && !state_fact(&host->engine->state, FACT_SETTINGS).size)
        engine_apply(host->engine,
                     (Change){.op = OP_SETTINGS, .data = span_of_bytes(host->settings)});
    return engine_leave(host->engine, mirror_take_in(host->engine, MIRROR_COUNTS));
}

static int listen_in_store(Host *host)
{
    host->listener = control_listen(host->home);
    TRY(host->listener);
    g_ptr_array_add(host->controls, control_start(host->listener, answer, host));
    home_leave_terminal(host->home);
    return 0;
}

// Closing the socket sends those who were not yet accepted on to the next engine.
static void stop_listening(Host *host)
{
    if (host->listener >= 0)
        control_stop_listening(host->controls->pdata[host->controls->len - 1]);
    close_fd(&host->listener);
}

static void close_engine(void *context, bool delete_store)
{
    Host *host = context;
    g_bytes_unref(host->settings);
    host->settings = settings_encode(host->engine->state.live->settings);
    engine_close(g_steal_pointer(&host->engine));
    stop_listening(host);
    if (delete_store)
        empty_directory(host->home->store);
    home_close(host->home);
}

static int open_home(Host *host)
{
    TRY(home_open(host->home, host->directory,
                  (HomeOptions){.create = true, .store = host->linked_store}));
    int status = host->home->mount == MOUNT_NONE ? 0 : -EWOULDBLOCK;
    for (const int64_t start = now(); status == 0 && (status = home_lock(host->home)) < 0;) {
        if (status == -EWOULDBLOCK && now() - start < LOCK_PATIENCE)
            status = 0;
        g_usleep(5000);
    }
    if (status == -EWOULDBLOCK)
        say("another gcdafs has taken over %s; later dumps went where they would without gcdafs",
            host->directory);
    return status;
}

static Engine *open_engine(void *context)
{
    Host *host = context;
    if (open_home(host) == 0 && start_engine(host) == 0 && listen_in_store(host) == 0)
        return host->engine;
    if (host->engine)
        engine_close(g_steal_pointer(&host->engine));
    home_close(host->home);
    return NULL;
}

static int serve(Host *host, int *ready)
{
    TRY(start_engine(host));
    host->has_looked = true;
    TRY(collector_start(host->engine, &(StoreKeeper){close_engine, open_engine, host},
                        &host->collector));
    collector_hold(host->collector);
    const int status = listen_in_store(host);
    collector_release(host->collector);
    if (status == 0) {
        daemon_announce(ready);
        collector_await_end(host->collector);
    }
    collector_hold(host->collector);
    stop_listening(host);
    g_autoptr(GPtrArray) controls = g_ptr_array_copy(host->controls, NULL, NULL);
    collector_release(host->collector);
    FOR_EACH (Control, control, controls)
        control_stop(control);
    collector_stop(host->collector);
    return status == 0 && host->engine ? mirror_catch_up(host->engine) : status;
}

// A soft limit is meant for the command's files, and the spool is a file too.
static int lift_size_limit(void)
{
    const size_t needed = spool_ring_offset(SPOOL_RINGS_MAX);
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) < 0 ||
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) < 0 ||
        limit.rlim_max >= needed)
        return 0;
    return fail(EFBIG,
                "the hard limit on the size of files is below the %zu MiB that the engine needs; "
                "use 'ulimit -S -f', or set the limit inside the command",
                (size_t)(needed / MIB + 1));
}

static int run_host(Home *home, int *ready, void *context)
{
    (void)context;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    TRY(lift_size_limit());
    g_autofree char *directory = g_strdup(home->path);
    g_autofree char *link = g_build_filename(directory, STORE_NAME, NULL);
    g_autofree char *linked_store =
        g_file_test(link, G_FILE_TEST_IS_SYMLINK) ? realpath(link, NULL) : NULL;
    g_autoptr(GPtrArray) controls = g_ptr_array_new();
    Host host = {home, directory, linked_store, .listener = -1, .controls = controls};
    const int served = serve(&host, ready);
    const int closed = host.engine ? engine_close(host.engine) : 0;
    g_bytes_unref(host.settings);
    close_fd(&home->lock); // before the last `run` sees its socket close
    return served < 0 ? served : closed;
}

int host_connect(Home *home, pid_t *host)
{
    for (;;) {
        int socket = -1;
        TRY(client_reach(home, &socket));
        if (socket >= 0)
            return socket;
        if (home->mount == MOUNT_LIVE)
            return fail(ENOTCONN, "the daemon of %s has ended; try again", home->path);
        *host = daemon_start(home, run_host, NULL);
        if (*host < 0)
            return fail(EIO, "cannot start the engine for %s", home->path);
    }
}
