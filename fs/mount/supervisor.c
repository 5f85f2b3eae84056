#include "fs/mount/supervisor.h"

#include "fs/base/log.h"
#include "fs/control/control.h"
#include "fs/mount/attachment.h"
#include "fs/mount/fuse_options.h"
#include "fs/mount/prerequisites.h"
#include "fs/mount/worker.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

// Workers that die before they serve, in a row, until the mount is given up.
enum { FAILED_STARTS_MAX = 20 };

typedef struct {
    const MountOptions *options;
    struct fuse_session *session;
    Worker worker;
    pid_t worker_pid;
    int failed_starts;
    bool announced, stopping;
} Supervisor;

static int explain_failure(const Home *home, const MountOptions *options)
{
    Prerequisite found[PREREQUISITE_COUNT];
    prerequisites_check(found, options->allow_other);
    for (size_t i = 0; i < PREREQUISITE_COUNT; i++)
        if (found[i].verdict == VERDICT_FAILED)
            return fail(EPERM, "cannot mount %s: %s; %s, or use 'gcdafs run', which needs no mount",
                        home->path, found[i].finding, found[i].remedy);
    return fail(EPERM, "cannot mount %s; 'gcdafs doctor' tells whether any mount works here",
                home->path);
}

static int attach(Supervisor *supervisor, Home *home)
{
    const MountOptions *options = supervisor->options;
    supervisor->session = fuse_options_new_session(options->fuse_options, options->allow_other);
    if (!supervisor->session)
        return -EINVAL;
    if (fuse_session_mount(supervisor->session, home->path) != 0)
        return explain_failure(home, options);
    supervisor->worker.device = fuse_session_fd(supervisor->session);
    home->device = attachment_device(home);
    return home->device ? 0 : fail_errno("%s", home->path);
}

// libfuse unmounts by path. If ours has gone from there, it would take the filesystem below.
static void detach(Supervisor *supervisor)
{
    const Home *home = supervisor->worker.home;
    if (!supervisor->stopping && attachment_device(home) == home->device)
        fuse_session_unmount(supervisor->session);
    supervisor->stopping = true;
}

static void note_ready(Supervisor *supervisor)
{
    supervisor->failed_starts = 0;
    if (supervisor->announced)
        return;
    supervisor->announced = true;
    if (!supervisor->options->foreground)
        home_leave_terminal(supervisor->worker.home);
    supervisor->options->on_ready(supervisor->options->context);
}

// Returns the worker's wait status.
static int watch_worker(Supervisor *supervisor)
{
    const sigset_t signals = daemon_signals();
    for (;;) {
        int received = 0;
        int status = 0;
        sigwait(&signals, &received);
        if (received == SIGNAL_READY) {
            note_ready(supervisor);
        } else if (received == SIGCHLD) {
            if (waitpid(supervisor->worker_pid, &status, WNOHANG) == supervisor->worker_pid)
                return status;
        } else if (received != SIGNAL_UNMOUNTED && !supervisor->stopping) {
            detach(supervisor);
            kill(supervisor->worker_pid, SIGTERM);
        }
    }
}

static int become_worker(const Supervisor *supervisor)
{
    // A worker without its supervisor would hold the store, with no way left to unmount.
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != supervisor->worker.supervisor)
        return -ESRCH;
    return worker_run(&supervisor->worker);
}

static int supervise(Supervisor *supervisor)
{
    const char *directory = supervisor->worker.home->path;
    for (;; supervisor->worker.restarts += supervisor->announced) {
        supervisor->worker_pid = fork();
        if (supervisor->worker_pid < 0)
            return fail_errno("cannot start a worker for %s", directory);
        if (supervisor->worker_pid == 0)
            return become_worker(supervisor);
        const int status = watch_worker(supervisor);
        if (WIFEXITED(status))
            return WEXITSTATUS(status) == 0 ? 0 : -EIO;
        const char *cause = strsignal(WTERMSIG(status));
        if (supervisor->stopping || ++supervisor->failed_starts > FAILED_STARTS_MAX)
            return fail(EIO, "the worker of %s died (%s); the store keeps its data", directory,
                        cause);
        say("the worker of %s died (%s); starting another", directory, cause);
    }
}

static void allow_many_files(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

int supervisor_run(Home *home, const MountOptions *options)
{
    const sigset_t signals = daemon_signals();
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    allow_many_files();
    auto_fd listener = control_listen(home);
    TRY(listener);
    SavedInit *init =
        mmap(NULL, sizeof *init, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (init == MAP_FAILED)
        return fail_errno("cannot start");

    // Static, because the session lasts as long as the process: libfuse frees all of it only when
    // it does the unmounting itself.
    static Supervisor supervisor;
    supervisor = (Supervisor){
        .options = options,
        .worker = {home, -1, listener, init, getpid(), options->settings, options->foreground, 0},
    };
    int status = attach(&supervisor, home);
    if (status == 0)
        status = supervise(&supervisor);
    if (supervisor.session && getpid() == supervisor.worker.supervisor)
        detach(&supervisor);
    munmap(init, sizeof *init);
    return status;
}
