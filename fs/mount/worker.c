#include "fs/mount/worker.h"

#include "fs/base/log.h"
#include "fs/base/memory.h"
#include "fs/control/control.h"
#include "fs/engine/edit.h"
#include "fs/engine/notes/notes_scan.h"
#include "fs/engine/snapshots.h"
#include "fs/mount/attachment.h"
#include "fs/mount/refusals.h"
#include "fs/service/service.h"

#define CLOSING_GRACE (2 * NS_PER_SECOND)

typedef struct {
    const Worker *worker;
    Service service;
    Served served;
} Daemon;

sigset_t daemon_signals(void)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGCHLD, SIGNAL_READY, SIGNAL_UNMOUNTED};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        sigaddset(&signals, numbers[i]);
    return signals;
}

static const Daemon *daemon_of(const Request *request)
{
    return ((const Service *)request->context)->daemon;
}

static int answer_unmount(const Request *request)
{
    const bool connected = attachment_is_connected(daemon_of(request)->worker->device);
    json_object_set_new(request->result, "connected", json_boolean(connected));
    return kill(getpid(), SIGTERM) < 0 ? -errno : 0;
}

// It returns once the kernel, whose clock is coarse, has forgotten the snapshots' names.
static void outwait_names(Engine *engine)
{
    engine_step_out(engine);
    g_usleep(2UL * BRIEF_NAME_US);
    engine_step_in(engine);
}

static int answer_prune(const Request *request)
{
    const int status = verb_named(NULL, "prune")->handle(request);
    outwait_names(request->engine);
    return status;
}

static int answer_snapshot(const Request *request)
{
    const int status = verb_named(NULL, "snapshot")->handle(request);
    if (json_flag_at(request->arguments, "force"))
        outwait_names(request->engine);
    return status;
}

static int answer_status(const Request *request)
{
    const Worker *worker = daemon_of(request)->worker;
    Mount *mount = daemon_of(request)->served.mount;
    TRY(verb_named(NULL, "status")->handle(request));
    json_object_update_new(
        request->result, json_pack("{sb si si so so}", "mounted", true, "pid", worker->supervisor,
                                   "worker_pid", getpid(), "restarts", json_count(worker->restarts),
                                   "unknown_labels", json_count(mount_unknown_labels(mount))));
    return 0;
}

static const Verb mount_verbs[] = {
    {"prune", answer_prune, VERB_EDITS},
    {"snapshot", answer_snapshot, VERB_ADDS_TO_STORE},
    {"status", answer_status, VERB_READS},
    {"unmount", answer_unmount, VERB_SYNCS},
    {0},
};

static json_t *answer(const json_t *request, void *service)
{
    return service_answer(service, request);
}

static int prepare(const Worker *worker, Service *service)
{
    if (worker->restarts)
        return 0;
    TRY(service_take_in(service, MIRROR_ALL));
    g_autoptr(json_t) request = json_pack("{ss sO}", "verb", "set", "settings", worker->settings);
    g_autoptr(json_t) reply = service_answer(service, request);
    return reply_report(reply);
}

// Searches for notes soon after new builds have run, since the tree may be cleaned before anyone
// asks for a report. That gets a tenth of the time at most. Returns the signal that ends the mount.
static int maintain_until_signal(Engine *engine, Mount *mount)
{
    const sigset_t signals = daemon_signals();
    g_auto(AttachmentWatch) attachment = attachment_watch(engine_home(engine));
    for (int64_t took = 0;;) {
        const struct timespec pause = timespec_of(MAX(NS_PER_SECOND / 4, 10 * took));
        const int received = sigtimedwait(&signals, NULL, &pause);
        if (received > 0 && received != SIGCHLD)
            return received;
        const bool unmounted = attachment_is_gone(&attachment);
        engine_step_in(engine);
        // After `umount -l`, those who have files open may go on.
        if (unmounted && !mount_has_open_files(mount)) {
            engine_leave(engine, 0);
            return SIGNAL_UNMOUNTED;
        }
        mount_tidy(mount);
        const int64_t start = now();
        if (notes_scan_is_due(engine) && !mount_is_being_copied_into(mount))
            notes_scan(engine);
        took = now() - start;
        engine_leave(engine, 0);
    }
}

static int serve(Daemon *daemon)
{
    const Worker *worker = daemon->worker;
    Engine *engine = daemon->service.engine;
    g_autofree char *store_link =
        g_strdup_printf("/proc/%d/fd/%d", worker->supervisor, worker->home->store);
    daemon->served = (Served){engine, mount_new(engine, store_link, worker->restarts > 0)};
    FuseLoop *loop = NULL;
    const int status = fuse_loop_start(worker->device, worker->init, &daemon->served, &loop);
    if (status == 0) {
        Control *control = control_start(worker->listener, answer, &daemon->service);
        if (!worker->foreground)
            home_leave_terminal(worker->home);
        kill(worker->supervisor, SIGNAL_READY);

        if (maintain_until_signal(engine, daemon->served.mount) != SIGNAL_UNMOUNTED)
            kill(worker->supervisor, SIGTERM); // it detaches the mount
        fuse_loop_stop(loop, CLOSING_GRACE);
        if (attachment_is_connected(worker->device))
            say("%s is still in use, or mounted in another place or namespace; dumps that go there "
                "now fail",
                worker->home->path);
        engine_step_in(engine);
        mount_abandon_writes(daemon->served.mount);
        refusals_log(daemon->served.mount, true);
        engine_leave(engine, 0);
        control_stop(control);
    }
    mount_free(daemon->served.mount);
    return status;
}

static int finish(Mirror *mirror)
{
    Engine *engine = mirror_engine(mirror);
    edit_drop_unlinked(engine);
    notes_scan(engine);
    if (view_census(engine_state(engine)->live).builds || engine_state(engine)->snapshots->len)
        snapshot_automatic(engine, "unmount");
    return mirror_sync(mirror, MIRROR_ALL);
}

int worker_run(const Worker *worker)
{
    memory_tune_for_daemon();
    Daemon daemon = {worker, {worker->home, mount_verbs, &daemon}};
    Service *service = &daemon.service;
    TRY(service_open(service));
    int status = prepare(worker, service);
    if (status == 0)
        status = collector_start(service->mirror, NULL, &service->collector);
    if (status == 0)
        status = serve(&daemon);
    const int stopped = service_stop(service, status == 0 ? finish : NULL, NULL);
    return status < 0 ? status : stopped;
}
