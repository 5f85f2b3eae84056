#include "tools/capture/standstill.h"

#include "fs/base/process.h"
#include "fs/base/system.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#define STOP_PATIENCE NS_PER_SECOND

enum { POLL_MICROSECONDS = 50, SYSTEM_CALL_STOP = SIGTRAP | 0x80 };

typedef struct {
    pid_t id;
    bool is_stopped, is_in_call;
    bool is_suspended; // by SIGSTOP or its like, so it must not run
    int signal;        // It was about to take this one, and gets it when it goes on.
} Thread;

struct Standstill {
    pid_t pid;
    GHashTable *threads; // by id
};

// NULL if the thread is gone. The caller frees it.
static char *read_of_thread(pid_t pid, pid_t thread, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/%s", pid, thread, name);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

static bool has_ended(pid_t pid, pid_t thread)
{
    g_autofree char *status = read_of_thread(pid, thread, "status");
    return !status || strstr(status, "\nState:\tZ") || strstr(status, "\nState:\tX");
}

// The kernel starts most calls again after a stop, but not epoll_wait, sigtimedwait and a few more.
// This code makes it do so, unless a signal handler runs first. close and connect must not repeat.
static void restart_broken_call(pid_t thread)
{
#ifdef __x86_64__
    enum { RESTART_UNLESS_HANDLED = 514 };
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, thread, NULL, &registers) < 0 || (int64_t)registers.orig_rax < 0 ||
        (int64_t)registers.rax != -EINTR || registers.orig_rax == SYS_close ||
        registers.orig_rax == SYS_connect)
        return;
    registers.rax = (uint64_t)-RESTART_UNLESS_HANDLED;
    ptrace(PTRACE_SETREGS, thread, NULL, &registers);
#else
    (void)thread;
#endif
}

static void note_stop(Standstill *standstill, Thread *thread, int status)
{
    const int signal = WSTOPSIG(status);
    const bool is_event = status >> 16 != 0;
    thread->is_stopped = true;
    thread->is_suspended = is_event && signal != SIGTRAP;
    thread->signal = is_event || signal == SYSTEM_CALL_STOP ? 0 : signal;
    g_autofree char *call = read_of_thread(standstill->pid, thread->id, "syscall");
    thread->is_in_call = call && g_ascii_isdigit(*call);
    if (thread->is_in_call && !thread->is_suspended)
        restart_broken_call(thread->id);
}

// Returns false if nothing has happened.
static bool take_event(Standstill *standstill)
{
    int status = 0;
    const pid_t id = waitpid(-1, &status, __WALL | WNOHANG);
    Thread *thread = g_hash_table_lookup(standstill->threads, GINT_TO_POINTER(id));
    if (thread && WIFSTOPPED(status))
        note_stop(standstill, thread, status);
    else if (thread)
        g_hash_table_remove(standstill->threads, GINT_TO_POINTER(id));
    return id > 0;
}

static bool all_have_stopped(const Standstill *standstill)
{
    FOR_EACH_VALUE (const Thread, thread, standstill->threads)
        if (!thread->is_stopped)
            return false;
    return true;
}

static int64_t steady_time(void)
{
    return g_get_monotonic_time() * 1000;
}

static bool await_stops(Standstill *standstill, int64_t until)
{
    while (!all_have_stopped(standstill)) {
        if (take_event(standstill))
            continue;
        if (steady_time() > until)
            return false;
        g_usleep(POLL_MICROSECONDS);
    }
    return true;
}

static int stop_all(Standstill *standstill)
{
    FOR_EACH_VALUE (const Thread, thread, standstill->threads)
        if (!thread->is_stopped)
            ptrace(PTRACE_INTERRUPT, thread->id, NULL, NULL);
    return await_stops(standstill, steady_time() + STOP_PATIENCE) ? 0 : -ETIMEDOUT;
}

// Returns how many were new.
static int seize_threads(Standstill *standstill)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", standstill->pid);
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    int seized = 0;
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        const pid_t id = (pid_t)g_ascii_strtoll(name, NULL, 10);
        if (g_hash_table_contains(standstill->threads, GINT_TO_POINTER(id)))
            continue;
        if (ptrace(PTRACE_SEIZE, id, NULL, PTRACE_O_TRACESYSGOOD) == 0)
            seized += g_hash_table_insert(standstill->threads, GINT_TO_POINTER(id),
                                          g_memdup2(&(Thread){id}, sizeof(Thread)));
        else if (!has_ended(standstill->pid, id))
            return -EPERM;
    }
    return seized;
}

int standstill_begin(pid_t pid, Standstill **standstill)
{
    *standstill = g_new(Standstill, 1);
    **standstill = (Standstill){pid, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    for (int seized; (seized = seize_threads(*standstill));) { // They may have started more.
        TRY(seized);
        TRY(stop_all(*standstill));
    }
    return g_hash_table_size((*standstill)->threads) ? 0 : -ESRCH;
}

// Returns whether there was one.
static bool resume_those_in_running_code(Standstill *standstill)
{
    bool any = false;
    FOR_EACH_VALUE (Thread, thread, standstill->threads) {
        if (thread->is_in_call || thread->is_suspended)
            continue;
        ptrace(PTRACE_SYSCALL, thread->id, NULL, thread->signal);
        *thread = (Thread){thread->id};
        any = true;
    }
    return any;
}

bool standstill_reach_calls(Standstill *standstill, int64_t patience, int *status)
{
    const int64_t until = steady_time() + patience;
    while (steady_time() < until && resume_those_in_running_code(standstill))
        await_stops(standstill, until);
    *status = stop_all(standstill);
    FOR_EACH_VALUE (const Thread, thread, standstill->threads)
        if (!thread->is_in_call)
            return false;
    return true;
}

// The kernel lets go of a thread that never stopped when this process ends.
void standstill_free(Standstill *standstill)
{
    FOR_EACH_VALUE (const Thread, thread, standstill->threads)
        ptrace(PTRACE_DETACH, thread->id, NULL, thread->signal);
    g_hash_table_unref(standstill->threads);
    g_free(standstill);
}
