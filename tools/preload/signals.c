#include "tools/preload/signals.h"

#include "tools/preload/ends.h"
#include "tools/preload/exposed.h"
#include "tools/preload/symbols.h"

#include <ucontext.h>

// Real-time signals are left out: few processes die of them, and each costs two calls at the start.
enum { CLASSIC_SIGNALS = 32 };

typedef void Handler(int signal, siginfo_t *info, void *context);
typedef void SimpleHandler(int signal);

static bool is_watching;

// What the program has set.
static struct {
    Handler *handler;
    int flags;
} wanted[NSIG] FOR_COUNTS;

// The kernel spares the first process of a namespace.
static bool ends_process(int signal)
{
    const uint32_t others = 1U << SIGKILL | 1U << SIGSTOP | 1U << SIGCHLD | 1U << SIGCONT |
                            1U << SIGTSTP | 1U << SIGTTIN | 1U << SIGTTOU | 1U << SIGURG |
                            1U << SIGWINCH;
    return signal < CLASSIC_SIGNALS && !(others >> signal & 1) && exposed.pid != 1;
}

bool signal_is_fault(const siginfo_t *info)
{
    const int signal = info->si_signo;
    return info->si_code > 0 && (signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE ||
                                 signal == SIGILL || signal == SIGTRAP);
}

// The thread stands just behind the instruction, or on it if the call is to be restarted.
bool signal_found_system_call(const siginfo_t *info, const void *context)
{
    if (!context || signal_is_fault(info))
        return false;
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
#if defined(__x86_64__)
    const greg_t returns_to = machine->gregs[REG_RCX]; // as the instruction leaves it
    return returns_to == machine->gregs[REG_RIP] || returns_to == machine->gregs[REG_RIP] + 2;
#elif defined(__aarch64__)
    const uint32_t supervisor_call = 0xd4000001;
    const uint32_t *at = (const uint32_t *)machine->pc;
    return at[0] == supervisor_call || at[-1] == supervisor_call;
#else
    (void)machine;
    return false;
#endif
}

static void set_default_catcher(int signal, struct sigaction *action)
{
    action->sa_sigaction = ends_at_signal;
    action->sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
    LIBC(sigaction)(signal, action, NULL);
}

__attribute__((noinline)) static void reset_to_default(int signal)
{
    if (SYSTEM_CALL(getpid) == exposed.pid)
        wanted[signal].handler = NULL;
    struct sigaction action;
    LIBC(sigaction)(signal, NULL, &action);
    set_default_catcher(signal, &action);
}

// A handler that never returns leaves the count raised, and rightly: what it interrupted never goes
// on.
static void call_handler(int signal, siginfo_t *info, void *context)
{
    Handler *handler = wanted[signal].handler;
    const uint32_t interrupts = !signal_found_system_call(info, context);
    const pid_t pid = exposed.pid;
    if ((wanted[signal].flags & (int)SA_RESETHAND) && ends_process(signal))
        reset_to_default(signal);
    exposed.interruptions += interrupts;
    if (handler)
        handler(signal, info, context);
    if (signal == SIGABRT)
        ends_after_abort_handler();
    exposed.interruptions -= pid == exposed.pid ? interrupts : 0; // It may have forked.
}

static bool is_ours(Handler *handler)
{
    return handler == ends_at_signal || handler == call_handler;
}

// Takes over whatever action the kernel has now.
static void adopt(int signal)
{
    struct sigaction action;
    if (LIBC(sigaction)(signal, NULL, &action) < 0 || is_ours(action.sa_sigaction) ||
        action.sa_handler == SIG_IGN || (action.sa_handler == SIG_DFL && !ends_process(signal)))
        return;
    wanted[signal].handler = action.sa_sigaction;
    wanted[signal].flags = action.sa_flags;
    if (action.sa_handler == SIG_DFL) {
        set_default_catcher(signal, &action);
        return;
    }
    action.sa_sigaction = call_handler;
    action.sa_flags |= SA_SIGINFO;
    action.sa_flags &= ends_process(signal) ? ~(int)SA_RESETHAND : ~0;
    LIBC(sigaction)(signal, &action, NULL);
}

// siginterrupt changes one flag unseen.
static void disguise(int signal, struct sigaction *action)
{
    if (!is_ours(action->sa_sigaction))
        return;
    const bool is_default = action->sa_sigaction == ends_at_signal;
    const int kernels = is_default ? 0 : SA_RESTART;
    action->sa_sigaction = is_default ? NULL : wanted[signal].handler;
    action->sa_flags = (wanted[signal].flags & ~kernels) | (action->sa_flags & kernels);
}

void signals_start(void)
{
    const int saved_errno = errno;
    is_watching = !system_confined;
    for (int signal = 1; is_watching && signal < CLASSIC_SIGNALS; signal++)
        adopt(signal);
    errno = saved_errno;
}

void signals_withdraw(void)
{
    const int saved_errno = errno;
    for (int signal = 1; is_watching && signal < NSIG; signal++) {
        struct sigaction action;
        if (LIBC(sigaction)(signal, NULL, &action) == 0 && is_ours(action.sa_sigaction)) {
            disguise(signal, &action);
            LIBC(sigaction)(signal, &action, NULL);
        }
    }
    is_watching = false;
    errno = saved_errno;
}

void signals_seize(const int *signals, int count)
{
    uint64_t set = 0;
    for (int i = 0; i < count; i++) {
        set_default_catcher(signals[i], &(struct sigaction){0});
        set |= UINT64_C(1) << (signals[i] - 1);
    }
    SYSTEM_CALL(rt_sigprocmask, SIG_UNBLOCK, &set, NULL, sizeof set);
}

// The child of a vfork shares `wanted` with its parent.
static void adopt_change(int signal)
{
    if (is_watching && SYSTEM_CALL(getpid) == exposed.pid)
        adopt(signal);
}

#define HOOK_ACTION(name)                                                                    \
    HOOK(int, name, (int signal, const struct sigaction *action, struct sigaction *earlier)) \
    {                                                                                        \
        const int result = NEXT(name)(signal, action, earlier);                              \
        if (result == 0 && earlier)                                                          \
            disguise(signal, earlier);                                                       \
        if (result == 0 && action)                                                           \
            adopt_change(signal);                                                            \
        return result;                                                                       \
    }
HOOK_ACTION(sigaction)
HOOK_ACTION(__sigaction)

static SimpleHandler *after_simple_change(int signal, SimpleHandler *earlier)
{
    struct sigaction action = {.sa_handler = earlier};
    if (earlier == SIG_ERR)
        return earlier;
    disguise(signal, &action);
    adopt_change(signal);
    return action.sa_handler;
}

#define HOOK_SIMPLE(name)                                                \
    HOOK(SimpleHandler *, name, (int number, SimpleHandler *handler))    \
    {                                                                    \
        return after_simple_change(number, NEXT(name)(number, handler)); \
    }
HOOK_SIMPLE(signal)
HOOK_SIMPLE(bsd_signal)
HOOK_SIMPLE(ssignal)
HOOK_SIMPLE(sysv_signal)
HOOK_SIMPLE(__sysv_signal)
HOOK_SIMPLE(sigset)
