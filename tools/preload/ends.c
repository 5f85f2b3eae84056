#include "tools/preload/ends.h"

#include "tools/preload/dumps.h"
#include "tools/preload/process.h"
#include "tools/preload/signals.h"
#include "tools/preload/symbols.h"

#include <ucontext.h>

// A process that is ending gives up on its counts after this long. The engine may hang, or clang's
// runtime may need a lock that this very thread holds.
enum { PATIENCE_SECONDS = 10, WATCHDOG_SIGNAL = SIGSYS };

static _Thread_local struct {
    int signal, status; // how it is to end, once `is_ending`
    bool is_ending;
    bool is_capturing;
    int waiting_signal; // came while it was capturing
    bool raises, aborts;
} thread __attribute__((tls_model("initial-exec")));

// Not in a child of vfork, whose counters are its parent's.
static bool has_own_counters(void)
{
    return exposed.pid && SYSTEM_CALL(getpid) == exposed.pid;
}

// From here on, neither a hang nor a crash of the capture changes how the process ends.
static void guard_ending(int signal, int status)
{
    static const int guarded[] = {WATCHDOG_SIGNAL, SIGSEGV, SIGBUS, SIGABRT};
    const bool was_guarded = thread.signal || thread.is_ending;
    thread.signal = signal;
    thread.status = status;
    if (was_guarded || system_confined)
        return;
    signals_seize(guarded, sizeof guarded / sizeof *guarded);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = WATCHDOG_SIGNAL};
    event._sigev_un._tid = (pid_t)SYSTEM_CALL(gettid);
    int timer = 0;
    if (SYSTEM_CALL(timer_create, CLOCK_MONOTONIC, &event, &timer) == 0)
        SYSTEM_CALL(timer_settime, timer, 0, &((long[4]){0, 0, PATIENCE_SECONDS}), NULL);
}

static void send_to_thread(int signal)
{
    SYSTEM_CALL(tgkill, SYSTEM_CALL(getpid), SYSTEM_CALL(gettid), signal);
}

// The signal comes again as the handler returns, so a core dump shows where it first came.
static void die_of(int signal, siginfo_t *info, ucontext_t *context)
{
    LIBC(sigaction)(signal, &(struct sigaction){0}, NULL);
    if (context)
        LIBC(sigdelset)(&context->uc_sigmask, signal);
    SYSTEM_CALL(rt_sigprocmask, SIG_BLOCK, &(uint64_t){UINT64_C(1) << (signal - 1)}, NULL,
                sizeof(uint64_t));
    if (info && signal_is_fault(info) && signal != SIGTRAP) // The instruction runs again.
        return;
    if (!info ||
        SYSTEM_CALL(rt_tgsigqueueinfo, SYSTEM_CALL(getpid), SYSTEM_CALL(gettid), signal, info) < 0)
        send_to_thread(signal);
}

static void give_up(ucontext_t *context)
{
    if (!thread.signal)
        SYSTEM_CALL(exit_group, thread.status);
    die_of(thread.signal, NULL, context);
}

static Ending ending_now(void)
{
    return exposed.interruptions ? ENDING_INTERRUPTED : ENDING_IN_CALLS;
}

// The turn is never given back, so no other thread gets to end the process in another way.
static void capture_at_death(ProcessEnd how)
{
    thread.is_ending = true;
    if (turn_take())
        process_note_last_capture(capture_all((Capture){CAPTURE_DEATH, ending_now()}));
    process_note_end(how);
}

// libc also aborts from within free or memcpy, which the compiler takes for calls that return.
static bool is_in_call(const siginfo_t *info, const void *context)
{
    const bool is_raised = info->si_code == SI_TKILL && info->si_pid == exposed.pid;
    return signal_found_system_call(info, context) &&
           (info->si_signo != SIGABRT || !is_raised || thread.raises);
}

void ends_at_signal(int signal, siginfo_t *info, void *context)
{
    const int saved_errno = errno;
    const bool is_failure = signal_is_fault(info) || signal == SIGABRT || signal == WATCHDOG_SIGNAL;
    if (!has_own_counters()) {
        die_of(signal, info, context);
    } else if (thread.is_ending || thread.signal) {
        if (is_failure)
            give_up(context);
    } else if (thread.is_capturing && !is_failure && !dump_is_open()) {
        guard_ending(thread.waiting_signal = signal, 0);
    } else {
        guard_ending(signal, 0);
        exposed.interruptions += !is_in_call(info, context);
        capture_at_death(END_SIGNAL);
        die_of(signal, info, context);
    }
    errno = saved_errno;
}

bool ends_begin_capture(void)
{
    if (!turn_take())
        return false;
    thread.is_capturing = true;
    return true;
}

void ends_finish_capture(void)
{
    turn_give_back();
    thread.is_capturing = false;
    const int signal = thread.waiting_signal;
    if (!signal)
        return;
    capture_at_death(END_SIGNAL);
    die_of(signal, NULL, NULL);
    SYSTEM_CALL(rt_sigprocmask, SIG_UNBLOCK, &(uint64_t){UINT64_C(1) << (signal - 1)}, NULL,
                sizeof(uint64_t));
}

void ends_at_exit(int status)
{
    if (!has_own_counters() || thread.is_ending)
        return;
    guard_ending(0, status);
    capture_at_death(END_EXIT_AT_ONCE);
}

void ends_probably(void)
{
    if (!has_own_counters() || !ends_begin_capture())
        return;
    process_note_last_capture(capture_all((Capture){CAPTURE_LEAVE, ending_now()}));
    ends_finish_capture();
}

void ends_after_abort_handler(void)
{
    if (thread.aborts)
        ends_probably();
}

void ends_note_raising(void)
{
    thread.raises = true;
}

#define HOOK_EXIT(name)            \
    HOOK(void, name, (int status)) \
    {                              \
        ends_at_exit(status);      \
        NEXT(name)(status);        \
    }
HOOK_EXIT(_exit)
HOOK_EXIT(_Exit)

#define HOOK_ABORT(name, parameters, arguments) \
    HOOK(void, name, parameters)                \
    {                                           \
        thread.raises = thread.aborts = true;   \
        PASS_ON(name, arguments);               \
    }
HOOK_ABORT(abort, (void), ())
HOOK_ABORT(__assert_fail, (const char *text, const char *file, unsigned line, const char *function),
           (text, file, line, function))

// This is what gcdafs_flush in <gcdafs.h> calls.
HOOK(void, gcdafs_take_counts, (const char *label))
{
    if (!has_own_counters() || !ends_begin_capture())
        return;
    const int saved_errno = errno;
    if (!capture_all((Capture){CAPTURE_FLUSH, ENDING_DUMPED, label && *label ? label : NULL}))
        process_note_failed_flush();
    errno = saved_errno;
    ends_finish_capture();
}
