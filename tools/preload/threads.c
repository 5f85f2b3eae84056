#include "tools/preload/threads.h"

#include "fs/run/spool_names.h"
#include "tools/preload/symbols.h"
#include "tools/preload/system.h"

#include <dirent.h>

#define TASKS "/proc/self/task/"

// glibc has this from 2.32 on.
extern char __libc_single_threaded __attribute__((weak));

static const char *find(const char *text, const char *wanted)
{
    while (*text && !starts_with(text, wanted))
        text++;
    return *text ? text + strlen(wanted) : text;
}

// Its status ends with how often it has been switched out.
static uint64_t look_at_thread(const char *id)
{
    static char status[8192] LARGE;
    stpcpy(stpcpy(stpcpy(status, TASKS), id), "/status");
    const int fd = system_open(status, O_RDONLY, 0);
    const long size = fd < 0 ? fd : SYSTEM_CALL(read, fd, status, sizeof status - 1);
    if (fd >= 0)
        SYSTEM_CALL(close, fd);
    if (size <= 0)
        return 0;
    status[size] = '\0';
    const char state = *find(status, "\nState:\t");
    const char *switches = find(status, "\nvoluntary_ctxt_switches:");
    return state == 'S' || state == 'Z' ? spool_name_key(switches, strlen(switches)) : 0;
}

uint64_t threads_asleep(void)
{
    static _Alignas(struct dirent64) char entries[2048] LARGE;
    if (&__libc_single_threaded && __libc_single_threaded)
        return 1;
    const int fd = system_confined ? -EPERM : system_open(TASKS, O_RDONLY | O_DIRECTORY, 0);
    if (fd < 0)
        return 0;
    char digits[DECIMAL_SIZE];
    const char *own = decimal_text(digits, (uint32_t)SYSTEM_CALL(gettid));
    uint64_t all = 1;
    for (long size; all && (size = SYSTEM_CALL(getdents64, fd, entries, sizeof entries)) > 0;) {
        for (long at = 0; all && at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const char *id = ((struct dirent64 *)(entries + at))->d_name;
            const uint64_t one = *id == '.' || strcmp(id, own) == 0 ? 1 : look_at_thread(id);
            all = one ? spool_mix(all, one) | 1 : 0;
        }
    }
    SYSTEM_CALL(close, fd);
    return all;
}
