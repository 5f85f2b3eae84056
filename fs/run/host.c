// A lease is a shared lock on one file. The host waits for the exclusive lock and keeps it until it
// is gone, so a `run` either joins in time or waits and starts the next host.
#include "fs/run/host.h"

#include "fs/base/daemon.h"
#include "fs/base/log.h"
#include "fs/control/client.h"
#include "fs/control/control.h"
#include "fs/control/requests.h"
#include "fs/mirror/mirror.h"
#include "fs/run/spool.h"

#include <signal.h>
#include <sys/wait.h>

#define LEASES_NAME "leases"

// How long the last `run` waits for the host to notice.
enum { WAKING_STEP_US = 200, WAKING_STEPS = 10000 };

static int open_leases(const Home *home)
{
    return openat(home->store, LEASES_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
}

static int await_lock(int fd, short type)
{
    return (int)TEMP_FAILURE_RETRY(fcntl(fd, F_OFD_SETLKW, &(struct flock){.l_type = type}));
}

static json_t *answer(const json_t *request, void *context)
{
    Engine *engine = context;
    const char *verb = json_text_at(request, "verb");
    json_t *reply = requests_answer(engine, request);
    // Other commands leave the directory as they would with no host.
    static const char *const quick[] = {"catch-up", "drain",  "run-begin",
                                        "run-end",  "status", NULL};
    if (verb && g_str_equal(verb, "status"))
        json_object_set_new(json_object_get(reply, "result"), "pid", json_integer(getpid()));
    if (verb && !g_strv_contains(quick, verb))
        mirror_catch_up(engine);
    return reply;
}

static int serve(Engine *engine, int *ready)
{
    const Home *home = engine->home;
    engine_step_in(engine);
    TRY(engine_leave(engine, mirror_take_in(engine, MIRROR_COUNTS)));
    auto_fd listener = control_listen(home);
    TRY(listener);
    const int leases = open_leases(home); // never closed
    if (leases < 0)
        return fail_errno("cannot write in the store of %s", home->path);
    TRY(spool_start(engine, false));
    Control *control = control_start(listener, answer, engine);
    home_leave_terminal(home);
    daemon_announce(ready);

    await_lock(leases, F_WRLCK);
    control_stop(control);
    spool_stop(engine);
    return mirror_catch_up(engine);
}

static int host(Home *home, int *ready, void *context)
{
    (void)context;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    Engine *engine = NULL;
    TRY(engine_open(home, &engine));
    const int served = serve(engine, ready);
    const int closed = engine_close(engine);
    return served < 0 ? served : closed;
}

static int start_host(Lease *lease, Home *home)
{
    lease->host = daemon_start(home, host, NULL);
    return lease->host < 0 ? fail(EIO, "cannot start the engine for %s", home->path) : 0;
}

int lease_take(Lease *lease, Home *home)
{
    if (home->mount == MOUNT_LIVE)
        return 0;
    TRY(home_check_owner(home));
    lease->fd = open_leases(home);
    if (lease->fd < 0 || await_lock(lease->fd, F_RDLCK) < 0)
        return fail_errno("cannot write in the store of %s", home->path);
    auto_fd socket = -1;
    TRY(client_reach(home, &socket));
    return socket >= 0 ? 0 : start_host(lease, home);
}

void lease_return(Lease *lease, const Home *home)
{
    if (lease->fd < 0)
        return;
    close_fd(&lease->fd);
    auto_fd leases = open_leases(home);
    for (int waited = 0; waited < WAKING_STEPS; waited++, g_usleep(WAKING_STEP_US)) {
        auto_fd socket = control_connect(home);
        struct flock holder = {.l_type = F_WRLCK};
        if (fcntl(leases, F_OFD_GETLK, &holder) < 0 || holder.l_type == F_RDLCK)
            return;
        if (holder.l_type == F_WRLCK || socket < 0) {
            await_lock(leases, F_RDLCK);
            if (lease->host > 0)
                waitpid(lease->host, NULL, 0);
            return;
        }
    }
}
