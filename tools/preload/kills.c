#include "tools/preload/kills.h"

#include "tools/preload/ends.h"
#include "tools/preload/preload.h"
#include "tools/preload/process.h"

static void prepare_own_death(void)
{
    ends_probably();
    process_note_end(END_SIGNAL);
}

void kills_prepare(pid_t target, int signal)
{
    if (signal != SIGKILL || !setting()->variable || system_confined ||
        SYSTEM_CALL(kill, target, 0) < 0)
        return;
    const pid_t own = (pid_t)SYSTEM_CALL(getpid);
    const pid_t own_group = -(pid_t)SYSTEM_CALL(getpgid, 0);
    target = target ? target : own_group;
    if (target != own)
        post_before_kill(own, target);
    if (target == own || (target == own_group && target != -1))
        prepare_own_death();
}

HOOK(int, kill, (pid_t target, int signal))
{
    kills_prepare(target, signal);
    return NEXT(kill)(target, signal);
}

HOOK(int, killpg, (pid_t group, int signal))
{
    if (group >= 0)
        kills_prepare(-group, signal);
    return NEXT(killpg)(group, signal);
}

HOOK(int, sigqueue, (pid_t target, int signal, union sigval value))
{
    if (target > 0)
        kills_prepare(target, signal);
    return NEXT(sigqueue)(target, signal, value);
}

HOOK(int, raise, (int signal))
{
    if (signal == SIGKILL)
        prepare_own_death();
    if (signal == SIGABRT)
        ends_note_raising();
    return NEXT(raise)(signal);
}
