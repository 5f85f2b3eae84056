// Usage: confined HOW [COMMAND...]. Ends, and so dumps, with little stack or few system calls.
// A command is started under the filter instead.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { PAGE = 4096, SIGNAL_STACK = 8192, THREAD_STACK = 16384, CALLS_MAX = 64 };

static int calls[CALLS_MAX];
static size_t call_count;

// The names come from a trace of this program without gcdafs.
static void read_calls(char *names)
{
    for (char *name; call_count < CALLS_MAX && (name = strsep(&names, " "));)
        calls[call_count++] = seccomp_syscall_resolve_name(name);
}

static int filter_by_prctl(unsigned listed, unsigned others)
{
    struct sock_filter code[2 * CALLS_MAX + 2] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    unsigned short length = 1;
    for (size_t i = 0; i < call_count; i++) {
        code[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i], 0, 1);
        code[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, listed);
    }
    code[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, others);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){length, code});
}

static int filter_by_library(unsigned listed, unsigned others)
{
    scmp_filter_ctx filter = seccomp_init(others);
    for (size_t i = 0; i < call_count; i++)
        seccomp_rule_add(filter, listed, calls[i], 0);
    return seccomp_load(filter);
}

static void leave(int number)
{
    (void)number;
    exit(0); // NOLINT(bugprone-signal-handler,cert-sig30-c): servers do this to get their dump
}

static void leave_on_signal_stack(void)
{
    char *guarded =
        mmap(NULL, 16 * PAGE + SIGNAL_STACK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const stack_t stack = {.ss_sp = guarded + 16 * PAGE, .ss_size = SIGNAL_STACK};
    if (mprotect(stack.ss_sp, stack.ss_size, PROT_READ | PROT_WRITE) < 0 ||
        sigaltstack(&stack, NULL) < 0)
        abort();
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = leave, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGTERM);
}

static void *leave_thread(void *unused)
{
    leave(0);
    return unused;
}

static void leave_on_thread_stack(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    if (pthread_create(&thread, &attributes, leave_thread, NULL) == 0)
        pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    const char *how = argv[1];
    if (strcmp(how, "signal-stack") == 0)
        leave_on_signal_stack();
    if (strcmp(how, "thread-stack") == 0)
        leave_on_thread_stack();

    const char *forbidden = getenv("FORBIDDEN");
    const unsigned listed = forbidden ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ALLOW;
    const unsigned others = forbidden ? SECCOMP_RET_ALLOW : SECCOMP_RET_KILL_PROCESS;
    read_calls(getenv(forbidden ? "FORBIDDEN" : "ALLOWED"));
    if ((strcmp(how, "prctl") == 0 ? filter_by_prctl : filter_by_library)(listed, others) != 0)
        return 1;
    return argc > 2 ? execv(argv[2], argv + 2) : 0;
}
