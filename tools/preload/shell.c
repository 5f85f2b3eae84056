// system and popen start their shell from inside libc, where no hook sees it.
#include "tools/preload/exec.h"
#include "tools/preload/preload.h"
#include "tools/preload/process.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#define SHELL "/bin/sh"

enum { SHELL_NOT_FOUND = 127 << 8 };

// While any thread waits in system, the process ignores these two.
static const int terminal_signals[] = {SIGINT, SIGQUIT};
static struct sigaction saved_actions[2];
static unsigned waiting_threads;

static _Atomic pid_t lock_holder;

// The id tells a lock that was inherited through fork, and that no thread will release.
static void lock(void)
{
    const pid_t self = (pid_t)SYSTEM_CALL(getpid);
    while (atomic_exchange(&lock_holder, self) == self)
        SYSTEM_CALL(sched_yield);
}

static void unlock(void)
{
    lock_holder = 0;
}

// `restored` gets those of the signals that the command is not to ignore.
static void ignore_terminal(sigset_t *restored)
{
    static const struct sigaction ignoring = {.sa_handler = SIG_IGN};
    lock();
    for (size_t i = 0; i < 2; i++) {
        if (waiting_threads == 0)
            LIBC(sigaction)(terminal_signals[i], &ignoring, &saved_actions[i]);
        if (saved_actions[i].sa_handler != SIG_IGN)
            LIBC(sigaddset)(restored, terminal_signals[i]);
    }
    waiting_threads++;
    unlock();
}

static void heed_terminal(void)
{
    lock();
    waiting_threads--;
    for (size_t i = 0; i < 2 && waiting_threads == 0; i++)
        LIBC(sigaction)(terminal_signals[i], &saved_actions[i], NULL);
    unlock();
}

static void abandon_shell(void *pid)
{
    SYSTEM_CALL(kill, *(pid_t *)pid, SIGKILL);
    SYSTEM_CALL(wait4, *(pid_t *)pid);
    heed_terminal();
}

// The thread may be cancelled here. Unlike the macros, these two are the same in glibc and musl.
static pid_t await_shell(pid_t pid, int *status)
{
    typedef void Push(void *buffer, void (*handler)(void *), void *argument);
    typedef void Pop(void *buffer, int execute);
    void *buffer[4];
    const int saved_errno = errno;
    Push *push = REMEMBERED(Push, symbol_next("_pthread_cleanup_push"));
    Pop *pop = REMEMBERED(Pop, symbol_next("_pthread_cleanup_pop"));
    push(buffer, abandon_shell, &pid);
    const pid_t ended = (pid_t)TEMP_FAILURE_RETRY(LIBC(waitpid)(pid, status, 0));
    const int error = ended < 0 ? errno : saved_errno;
    pop(buffer, false);
    errno = error;
    return ended;
}

static int run_shell(const char *command, const sigset_t *mask, const sigset_t *restored)
{
    posix_spawnattr_t attributes;
    LIBC(posix_spawnattr_init)(&attributes);
    LIBC(posix_spawnattr_setsigmask)(&attributes, mask);
    LIBC(posix_spawnattr_setsigdefault)(&attributes, restored);
    LIBC(posix_spawnattr_setflags)(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    pid_t pid;
    const char *arguments[] = {"sh", "-c", command, NULL};
    const int error = exec_spawn((Launch){.path = SHELL,
                                          .arguments = (char *const *)arguments,
                                          .environment = environ,
                                          .pid = &pid,
                                          .attributes = &attributes});
    int status = SHELL_NOT_FOUND;
    if (error)
        errno = error;
    else if (await_shell(pid, &status) != pid)
        status = -1;
    else
        process_note_child(pid, status);
    return status;
}

HOOK(int, system, (const char *command))
{
    if (!command || !setting()->variable)
        return NEXT(system)(command);
    sigset_t blocked = {0};
    sigset_t restored = {0};
    sigset_t mask;
    ignore_terminal(&restored);
    LIBC(sigaddset)(&blocked, SIGCHLD);
    LIBC(sigprocmask)(SIG_BLOCK, &blocked, &mask);
    const int status = run_shell(command, &mask, &restored);
    heed_terminal();
    LIBC(sigprocmask)(SIG_SETMASK, &mask, NULL);
    return status;
}

typedef struct {
    const char *command, *mode;
    FILE *stream;
} Pipe;

// Only libc can make a stream that its pclose knows, so for that moment `environ` is replaced. The
// replacement is never unmapped, as another thread may be reading it.
static int start_by_popen(const Launch *launch, char *const *environment)
{
    static Room copy;
    size_t size = sizeof *environment;
    size_t count = 0;
    for (; environment && environment[count]; count++)
        size += sizeof *environment + strlen(environment[count]) + 1;
    lock();
    if (size > copy.size || !copy.bytes)
        copy = room_take(2 * size);
    char **given = environ;
    if (copy.bytes) {
        char **entries = copy.bytes;
        char *text = (char *)(entries + count + 1);
        for (size_t i = 0; i < count; i++)
            text = stpcpy(entries[i] = text, environment[i]) + 1;
        entries[count] = NULL;
        environ = entries;
    }
    Pipe *pipe = launch->context;
    pipe->stream = REMEMBERED(popen, symbol_next("popen"))(pipe->command, pipe->mode);
    environ = given;
    unlock();
    return 0;
}

HOOK(FILE *, popen, (const char *command, const char *mode))
{
    if (!setting()->variable)
        return NEXT(popen)(command, mode);
    Pipe pipe = {command, mode};
    exec_launch(&(Launch){AT_FDCWD, SHELL, NULL, environ, .spawns = true, .context = &pipe},
                start_by_popen);
    return pipe.stream;
}
