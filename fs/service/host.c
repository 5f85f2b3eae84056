#include "fs/service/host.h"

#include "fs/base/daemon.h"
#include "fs/base/log.h"
#include "fs/base/memory.h"
#include "fs/control/control.h"
#include "fs/run/spool_names.h"
#include "fs/service/client.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>

// Another command may be using the new store for a moment.
#define LOCK_PATIENCE (5 * NS_PER_SECOND)

typedef struct {
    Service service;
    Home *home;
    char *directory;
    char *linked_store; // NULL if the store lies in DIR
    GBytes *settings;   // for a new store, after the command has removed the old one
    int listener;
    GPtrArray *controls;    // one for each store; a `run` stays connected to an earlier one
    atomic_bool has_looked; // at DIR, just now
} Host;

static int look_at_directory(const Request *request)
{
    const Service *service = request->context;
    TRY(mirror_take_in(service->mirror, MIRROR_COUNTS));
    collector_follow_directory(service->collector);
    return 0;
}

static int write_directory(const Request *request)
{
    const Service *service = request->context;
    const int status = mirror_catch_up(service->mirror);
    collector_follow_directory(service->collector);
    return status;
}

static int answer_status(const Request *request)
{
    TRY(verb_named(NULL, "status")->handle(request));
    json_object_set_new(request->result, "pid", json_integer(getpid()));
    return 0;
}

static const Verb host_verbs[] = {{"status", answer_status, VERB_READS}, {0}};

// Adds the messages of `step` to `reply`, and its error if that is the first. Takes `step`.
static void add_step(json_t *reply, json_t *step)
{
    json_array_extend(json_object_get(reply, "messages"), json_object_get(step, "messages"));
    if (!json_count_at(reply, "error"))
        json_object_set(reply, "error", json_object_get(step, "error"));
    json_decref(step);
}

// Commands see and leave the directory as they would with no host.
static json_t *answer_with_engine(Host *host, const json_t *request)
{
    Service *service = &host->service;
    const VerbEffect effect = verb_named(host_verbs, json_text_at(request, "verb"))->effect;
    json_t *reply = json_pack("{si s[]}", "error", 0, "messages");
    if (!atomic_exchange(&host->has_looked, false) && effect != VERB_SYNCS)
        add_step(reply, request_answer(service->engine, request, look_at_directory, service));
    // A full disk is no reason to stop here: a request that changes counts is refused further on.
    json_object_set_new(reply, "error", json_integer(0));
    json_t *answered = service_answer(service, request);
    json_object_set(reply, "result", json_object_get(answered, "result"));
    add_step(reply, answered);
    if (effect == VERB_EDITS || json_flag_at(request, "fresh") || json_flag_at(request, "replace"))
        add_step(reply, request_answer(service->engine, request, write_directory, service));
    return reply;
}

static json_t *answer(const json_t *request, void *context)
{
    Host *host = context;
    json_t *reply = collector_hold(host->service.collector)
                        ? answer_with_engine(host, request)
                        : collector_answer_without_store(host->service.collector, request);
    collector_release(host->service.collector);
    return reply;
}

static int start_engine(Host *host)
{
    TRY(service_open(&host->service));
    Engine *engine = host->service.engine;
    engine_step_in(engine);
    if (host->settings && !state_fact(engine_state(engine), FACT_SETTINGS).size)
        engine_apply(engine, (Change){.op = OP_SETTINGS, .data = span_of_bytes(host->settings)});
    TRY(engine_leave(engine, 0));
    return service_take_in(&host->service, MIRROR_COUNTS);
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
    g_autoptr(View) live = NULL;
    service_close(&host->service, &live);
    host->settings = settings_encode(live->settings);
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

static Mirror *open_engine(void *context)
{
    Host *host = context;
    if (open_home(host) == 0 && start_engine(host) == 0 && listen_in_store(host) == 0)
        return host->service.mirror;
    service_close(&host->service, NULL);
    home_close(host->home);
    return NULL;
}

static int serve(Host *host, int *ready)
{
    TRY(start_engine(host));
    host->has_looked = true;
    TRY(collector_start(host->service.mirror, &(StoreKeeper){close_engine, open_engine, host},
                        &host->service.collector));
    collector_hold(host->service.collector);
    const int status = listen_in_store(host);
    collector_release(host->service.collector);
    if (status == 0) {
        daemon_announce(ready);
        collector_await_end(host->service.collector);
    }
    collector_hold(host->service.collector);
    stop_listening(host);
    g_autoptr(GPtrArray) controls = g_ptr_array_copy(host->controls, NULL, NULL);
    collector_release(host->service.collector);
    FOR_EACH (Control, control, controls)
        control_stop(control);
    return status;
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
    memory_tune_for_daemon();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    TRY(lift_size_limit());
    g_autofree char *directory = g_strdup(home->path);
    g_autofree char *link = g_build_filename(directory, STORE_NAME, NULL);
    g_autofree char *linked_store =
        g_file_test(link, G_FILE_TEST_IS_SYMLINK) ? realpath(link, NULL) : NULL;
    g_autoptr(GPtrArray) controls = g_ptr_array_new();
    Host host = {{home, host_verbs}, home,           directory,
                 linked_store,       .listener = -1, .controls = controls};
    const int served = serve(&host, ready);
    // The last `run` waits for this process to end, and freeing a large tree would only delay that.
    static View *left_to_exit;
    const int closed =
        service_stop(&host.service, served == 0 ? mirror_catch_up : NULL, &left_to_exit);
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
