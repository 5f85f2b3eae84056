#include "fs/mount/worker.h"

#include "fs/base/log.h"
#include "fs/control/control.h"
#include "fs/control/requests.h"
#include "fs/engine/edit.h"
#include "fs/engine/snapshots.h"
#include "fs/mirror/mirror.h"
#include "fs/mount/attachment.h"
#include "fs/notes/notes_scan.h"
#include "fs/run/collector.h"

#define CLOSING_GRACE (2 * NS_PER_SECOND)

typedef struct {
    const Worker *worker;
    Served served;
} Context;

sigset_t daemon_signals(void)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGCHLD, SIGNAL_READY, SIGNAL_UNMOUNTED};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        sigaddset(&signals, numbers[i]);
    return signals;
}

static int answer_unmount(Engine *engine, const Writer *writer, const json_t *request,
                          json_t *result)
{
    (void)engine, (void)writer, (void)request, (void)result;
    return kill(getpid(), SIGTERM) < 0 ? -errno : 0;
}

static json_t *answer(const json_t *request, void *data)
{
    const Context *context = data;
    Engine *engine = context->served.engine;
    const char *verb = json_text_at(request, "verb");
    if (g_strcmp0(verb, "unmount") == 0) {
        const bool connected = attachment_is_connected(context->worker->device);
        json_t *reply = requests_answer_with(engine, request, answer_unmount);
        json_object_set_new(json_object_get(reply, "result"), "connected", json_boolean(connected));
        return reply;
    }
    json_t *reply = requests_answer(engine, request);
    if (g_strcmp0(verb, "prune") == 0) // until the kernel, whose clock is coarse, has forgotten
        g_usleep(2UL * BRIEF_NAME_US);
    if (g_strcmp0(verb, "status") == 0) {
        engine_step_in(engine);
        json_t *missed = mount_missed(context->served.mount);
        json_t *unknown = json_count(mount_unknown_labels(context->served.mount));
        engine_leave(engine, 0);
        json_object_update_new(json_object_get(reply, "result"),
                               json_pack("{sb si si so so so}", "mounted", true, "pid",
                                         context->worker->supervisor, "worker_pid", getpid(),
                                         "restarts", json_count(context->worker->restarts),
                                         "missed", missed, "unknown_labels", unknown));
    }
    return reply;
}

static int prepare(const Worker *worker, Engine *engine)
{
    if (worker->restarts)
        return 0;
    engine_step_in(engine);
    edit_drop_unlinked(engine);
    TRY(engine_leave(engine, mirror_take_in(engine, MIRROR_ALL)));
    g_autoptr(json_t) request = json_pack("{ss sO}", "verb", "set", "settings", worker->settings);
    g_autoptr(json_t) reply = requests_answer(engine, request);
    return requests_report(reply);
}

// Searches for notes soon after new builds have run, since the tree may be cleaned before anyone
// asks for a report. That gets a tenth of the time at most. Returns the signal that ends the mount.
static int tend_until_signal(Engine *engine, Mount *mount)
{
    const sigset_t signals = daemon_signals();
    g_auto(AttachmentWatch) attachment = attachment_watch(engine->home);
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
        if (engine->scan_due)
            notes_scan(engine);
        took = now() - start;
        engine_leave(engine, 0);
    }
}

static int serve(const Worker *worker, Engine *engine)
{
    g_autofree char *store_link =
        g_strdup_printf("/proc/%d/fd/%d", worker->supervisor, worker->home->store);
    Context context = {worker, {engine, mount_new(engine, store_link, worker->restarts > 0)}};
    FuseLoop *loop = NULL;
    const int status = fuse_loop_start(worker->device, worker->init, &context.served, &loop);
    if (status == 0) {
        Control *control = control_start(worker->listener, answer, &context);
        if (!worker->foreground)
            home_leave_terminal(worker->home);
        kill(worker->supervisor, SIGNAL_READY);

        if (tend_until_signal(engine, context.served.mount) != SIGNAL_UNMOUNTED)
            kill(worker->supervisor, SIGTERM); // it detaches the mount
        fuse_loop_stop(loop, CLOSING_GRACE);
        if (attachment_is_connected(worker->device))
            say("%s is still in use, or mounted in another place or namespace; dumps that go there "
                "now fail",
                worker->home->path);
        engine_step_in(engine);
        mount_abandon_writes(context.served.mount);
        engine_leave(engine, 0);
        control_stop(control);
    }
    mount_free(context.served.mount);
    return status;
}

static int finish(Engine *engine)
{
    engine_enter(engine);
    edit_drop_unlinked(engine);
    notes_scan(engine);
    if (view_census(engine->state.live).builds || engine->state.snapshots->len)
        snapshot_automatic(engine, "unmount");
    return engine_leave(engine, mirror_sync(engine, MIRROR_ALL));
}

int worker_run(const Worker *worker)
{
    Engine *engine = NULL;
    TRY(engine_open(worker->home, &engine));
    int status = prepare(worker, engine);
    Collector *collector = NULL;
    if (status == 0)
        status = collector_start(engine, NULL, &collector);
    if (status == 0)
        status = serve(worker, engine);
    collector_stop(collector);
    if (status == 0)
        status = finish(engine);
    const int saved = engine_close(engine);
    return status < 0 ? status : saved;
}
