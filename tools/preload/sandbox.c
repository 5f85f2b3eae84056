// The calls by which a process limits itself, and those that it makes without libc's wrappers.
#include "tools/preload/dumps.h"
#include "tools/preload/ends.h"
#include "tools/preload/filter.h"
#include "tools/preload/kills.h"
#include "tools/preload/llvm.h"
#include "tools/preload/post.h"
#include "tools/preload/preload.h"
#include "tools/preload/process.h"
#include "tools/preload/signals.h"
#include "tools/preload/watch.h"

#include <linux/futex.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>

enum { ARGUMENTS_MAX = 6 };

// Afterwards the spool may be out of reach, and a process must still be able to ask for a
// write-out.
// clang-format off
#define HOOK_SANDBOX(name, parameters, arguments) \
    HOOK(int, name, parameters)                   \
    {                                             \
        post_spool();                             \
        return PASS_ON(name, arguments);              \
    }
HOOK_SANDBOX(chroot, (const char *path), (path))
HOOK_SANDBOX(unshare, (int flags), (flags))
HOOK_SANDBOX(setns, (int fd, int type), (fd, type))
// clang-format on

// Those that the library makes "unless confined".
static const Call dispensable_calls[] = {
    {SYS_futex, {0, FUTEX_WAIT}},
    {SYS_futex, {0, FUTEX_WAKE}},
    {SYS_getcwd},
    {SYS_getdents64},
    {SYS_geteuid},
    {SYS_getgid},
    {SYS_getpgid},
    {SYS_gettid},
    {SYS_getuid},
    {SYS_nanosleep},
    {SYS_prctl, {PR_SET_PTRACER}},
    {SYS_pread64},
    {SYS_readlinkat},
    {SYS_rt_sigaction},
    {SYS_rt_sigprocmask},
    {SYS_rt_sigreturn},
    {SYS_rt_tgsigqueueinfo},
    {SYS_tgkill},
    {SYS_timer_create},
    {SYS_timer_settime},
};

#ifdef SYS_mmap2
#define MAP_CALL SYS_mmap2
#else
#define MAP_CALL SYS_mmap
#endif

static bool allows_mapping(const struct sock_fprog *filter)
{
    static const Call map = {
        MAP_CALL, {0, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX}};
    return filter_allows(filter, &map) && filter_allows(filter, &(Call){SYS_munmap});
}

// Other threads are confined at once, so this cannot wait for the outcome. libseccomp probes for
// support with no filter.
static void before_filter(const struct sock_fprog *filter)
{
    if (!filter || !setting()->variable)
        return;
    post_spool();
    for (size_t i = 0; i < sizeof dispensable_calls / sizeof *dispensable_calls; i++)
        system_confined |= !filter_allows(filter, &dispensable_calls[i]);
    if (system_confined)
        signals_withdraw();
    if (!allows_mapping(filter)) {
        if (process_is_instrumented())
            dumps_reserve();
        system_cannot_map = true;
    }
}

static void take_arguments(long *arguments, int count, va_list rest)
{
    for (int i = 0; i < count; i++)
        arguments[i] = va_arg(rest, long);
}

HOOK(int, prctl, (int option, ...))
{
    long a[4];
    va_list rest;
    va_start(rest, option);
    take_arguments(a, 4, rest);
    va_end(rest);
    if (option == PR_SET_SECCOMP && (int)a[0] == SECCOMP_MODE_FILTER)
        before_filter((const struct sock_fprog *)a[1]);
    if (option == PR_GET_PDEATHSIG && llvm_note_announcement(__builtin_return_address(0)))
        return *(int *)a[0] = 0;
    return NEXT(prctl)(option, a[0], a[1], a[2], a[3]);
}

HOOK(long, syscall, (long number, ...))
{
    long a[ARGUMENTS_MAX];
    va_list rest;
    va_start(rest, number);
    take_arguments(a, ARGUMENTS_MAX, rest);
    va_end(rest);
    if ((number == SYS_seccomp && (int)a[0] == SECCOMP_SET_MODE_FILTER) ||
        (number == SYS_prctl && (int)a[0] == PR_SET_SECCOMP && (int)a[1] == SECCOMP_MODE_FILTER))
        before_filter((const struct sock_fprog *)a[2]);
    else if (number == SYS_statx || number == SYS_openat || number == SYS_openat2)
        watch_file((int)a[0], (const char *)a[1], false);
    else if (number == SYS_renameat2 || number == SYS_unlinkat)
        watch_entry((int)a[0], (const char *)a[1], number == SYS_renameat2);
    else if (number == SYS_kill)
        kills_prepare((pid_t)a[0], (int)a[1]);
    else if (number == SYS_exit_group)
        ends_at_exit((int)a[0]);
    return NEXT(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
