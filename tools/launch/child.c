#include "tools/launch/child.h"

#include "fs/base/log.h"
#include "fs/base/system.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define ORPHANS_GRACE (NS_PER_SECOND / 20)

enum { EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL_BASE = 128 };

typedef struct {
    sigset_t mask;
    struct sigaction on_child;
} SignalSettings;

static sigset_t only(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

// Job control stops us along with the command, so that the shell notices.
static sigset_t signals_to_pass_on(void)
{
    static const int own[] = {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU};
    sigset_t set;
    sigfillset(&set);
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        sigdelset(&set, own[i]);
    return set;
}

// Waits until one of the two can be read, and returns whether the first can.
static bool first_is_ready(int first, int second)
{
    struct pollfd fds[] = {{first, POLLIN, 0}, {second, POLLIN, 0}};
    while (poll(fds, G_N_ELEMENTS(fds), -1) <= 0)
        continue;
    return fds[0].revents != 0;
}

static int next_signal(int signals)
{
    struct signalfd_siginfo info;
    return read(signals, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

static pid_t start_command(const ChildPlan *plan, const SignalSettings *settings, bool *started)
{
    int failure[2];
    if (pipe2(failure, O_CLOEXEC) < 0)
        return fail_errno("cannot make a pipe");
    const pid_t pid = fork();
    if (pid == 0) {
        sigaction(SIGCHLD, &settings->on_child, NULL);
        sigprocmask(SIG_SETMASK, &settings->mask, NULL);
        plan->execute(plan->command, plan->context);
        const int error = fail_errno("cannot run %s", plan->command[0]);
        TEMP_FAILURE_RETRY(write(failure[1], "", 1));
        _exit(error == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
    }
    if (pid < 0)
        return fail_errno("cannot start a process");
    close(failure[1]);
    *started = read(failure[0], &(char){0}, 1) == 0;
    return pid;
}

// Whoever reads our output must not wait for the keeper.
static void let_go(const ChildPlan *plan, int channel)
{
    close_all_but((const int[]){channel, plan->kept_fd}, 2);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        open("/dev/null", O_RDWR);
    TEMP_FAILURE_RETRY(chdir("/"));
}

// A signal that the keeper has too was sent to the whole group, as the terminal's are.
static void pass_on(int number, pid_t command)
{
    const sigset_t set = only(number);
    if (sigtimedwait(&set, NULL, &(struct timespec){0}) < 0 || getpgid(command) != getpgrp())
        kill(command, number);
}

static void watch_command(pid_t command, int channel, ChildEnd *end)
{
    const sigset_t set = only(SIGCHLD);
    auto_fd children = signalfd(-1, &set, 0);
    for (bool ended = false; !ended;) {
        int number;
        if (first_is_ready(children, channel)) {
            next_signal(children);
        } else if (recv(channel, &number, sizeof number, 0) == sizeof number) {
            pass_on(number, command);
        } else { // only SIGKILL ends the other side this early
            kill(command, SIGKILL);
            channel = -1;
        }
        int status;
        pid_t pid;
        while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
            if (pid == command) {
                end->status = status;
                ended = true;
            }
        }
        end->left_orphans = pid == 0;
    }
}

// A script often ends by signalling its helpers, which then take a moment to dump and go.
static bool orphans_stay(void)
{
    const sigset_t child = only(SIGCHLD);
    for (const int64_t deadline = now() + ORPHANS_GRACE;;) {
        const pid_t pid = waitpid(-1, NULL, WNOHANG);
        const int64_t left = deadline - now();
        if (pid < 0 || left <= 0 || left > ORPHANS_GRACE)
            return pid >= 0;
        const struct timespec pause = timespec_of(left);
        if (pid == 0)
            sigtimedwait(&child, NULL, &pause);
    }
}

G_NORETURN static void keep(const ChildPlan *plan, const SignalSettings *settings, int channel)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    ChildEnd end = {0};
    const pid_t command = start_command(plan, settings, &end.started);
    if (command < 0)
        _exit(1);
    end.pid = command;
    prctl(PR_SET_NAME, "gcdafs-keeper");
    let_go(plan, channel);
    watch_command(command, channel, &end);
    end.left_orphans = end.left_orphans && orphans_stay();

    if (end.left_orphans)
        setsid();
    send(channel, &end, sizeof end, MSG_NOSIGNAL);
    if (!end.left_orphans)
        _exit(0);
    const sigset_t termination = only(SIGTERM);
    sigtimedwait(&termination, NULL, &(struct timespec){0}); // that one was for the command
    sigprocmask(SIG_UNBLOCK, &termination, NULL);
    while (recv(channel, &(int){0}, sizeof(int), 0) > 0)
        continue;
    while (wait(NULL) > 0)
        continue;
    _exit(0);
}

int child_run(const ChildPlan *plan, ChildEnd *end)
{
    int channel[2];
    const sigset_t passed = signals_to_pass_on();
    auto_fd signals = signalfd(-1, &passed, SFD_CLOEXEC);
    if (signals < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0)
        return fail_errno("cannot prepare to run %s", plan->command[0]);
    SignalSettings settings;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &settings.on_child);
    sigprocmask(SIG_BLOCK, &passed, &settings.mask);
    const pid_t keeper = fork();
    if (keeper == 0)
        keep(plan, &settings, channel[1]);
    if (keeper < 0)
        return fail_errno("cannot start a process");
    close(channel[1]); // ours stays open: its end tells the keeper of ours

    while (!first_is_ready(channel[0], signals))
        send(channel[0], &(int){next_signal(signals)}, sizeof(int), MSG_NOSIGNAL);
    ssize_t size = recv(channel[0], end, sizeof *end, 0);
    if (size < 0 && errno == ECONNRESET) // the keeper ended with a late signal unread
        size = recv(channel[0], end, sizeof *end, 0);
    if (size != sizeof *end)
        return fail(ECHILD, "lost track of %s", plan->command[0]);
    if (!end->left_orphans)
        waitpid(keeper, NULL, 0);
    return 0;
}

int child_pass_on_status(const ChildEnd *end)
{
    if (!WIFSIGNALED(end->status))
        return WEXITSTATUS(end->status);
    const int number = WTERMSIG(end->status);
    const sigset_t set = only(number);
    prctl(PR_SET_DUMPABLE, 0); // our core file would replace the command's
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    raise(number);
    return EXIT_SIGNAL_BASE + number;
}
