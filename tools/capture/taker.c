#include "tools/capture/taker.h"

#include "fs/base/process.h"
#include "fs/base/system.h"
#include "fs/run/takers.h"
#include "tools/capture/standstill.h"
#include "tools/cli/command.h"
#include "tools/launch/preloading.h"

#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/wait.h>

// How long the other threads stand still while one runs on to a system call.
#define REACH_PATIENCE (NS_PER_SECOND / 20)
// A process that is dumping is waited for, and a busy one is tried again, for this long.
#define PATIENCE (2 * NS_PER_SECOND)
#define BETWEEN_TRIES (NS_PER_SECOND / 10)

// If the engine hangs, the tracer ends after this long, and the kernel lets the process go on.
enum { STANDSTILL_SECONDS_MAX = 20 };

typedef struct {
    EntryTake *take;
    TakerMode mode;
    const char *label;
    pid_t pid;
    uint64_t run, address;
    bool is_last_try;
} Target;

// The first number of a line of /proc/PID/status, or the second if `effective`. -1 if it has none.
static int64_t status_number(const char *status, const char *name, unsigned base, bool effective)
{
    const char *line = strstr(status, name);
    char *rest = NULL;
    const int64_t first = line ? g_ascii_strtoll(line + strlen(name), &rest, base) : -1;
    return line && effective ? g_ascii_strtoll(rest, NULL, base) : first;
}

// The paths come from that process's memory, so no file may be made with more rights than it has.
static bool become_its_user(const char *status)
{
    const uid_t user = (uid_t)status_number(status, "\nUid:", 10, true);
    const gid_t group = (gid_t)status_number(status, "\nGid:", 10, true);
    const int64_t mask = status_number(status, "\nUmask:", 8, false);
    if (mask >= 0)
        umask((mode_t)mask);
    return user == geteuid() || (setgroups(0, NULL) == 0 && setresgid(group, group, group) == 0 &&
                                 setresuid(user, user, user) == 0);
}

// Any process of the command can name any id, so nothing is stopped that lacks the library.
static bool is_the_process(const Target *target, int memory)
{
    g_autoptr(GBytes) maps = process_read(target->pid, "maps");
    uint64_t run = 0;
    return maps &&
           g_strstr_len(g_bytes_get_data(maps, NULL), (gssize)g_bytes_get_size(maps),
                        "/" PRELOAD_LIBRARY_NAME) &&
           pread(memory, &run, sizeof run, (off_t)target->address) == sizeof run &&
           run == target->run;
}

static TakerResult result_of(int error)
{
    return error == -ESRCH ? TAKER_GONE : error == -EPERM ? TAKER_FORBIDDEN : TAKER_BUSY;
}

// Without CAP_SYS_PTRACE, even root reaches a process only as that one's user.
static TakerResult take_once(const Target *target)
{
    g_autofree char *directory = g_strdup_printf("/proc/%d", target->pid);
    g_autofree char *status = NULL;
    g_autofree char *program = g_build_filename(directory, "exe", NULL);
    if (chdir(directory) < 0 || !g_file_get_contents("status", &status, NULL, NULL))
        return TAKER_GONE;
    auto_fd memory = open("mem", O_RDWR | O_CLOEXEC);
    if (memory < 0 && errno != ESRCH && become_its_user(status))
        memory = open("mem", O_RDWR | O_CLOEXEC);
    if (memory < 0)
        return errno == ESRCH || strstr(status, "\nState:\tZ") ? TAKER_GONE : TAKER_FORBIDDEN;
    if (!is_the_process(target, memory))
        return TAKER_GONE;
    flock(memory, LOCK_EX); // A process has one tracer at a time, and a kill may meet a flush.

    g_autoptr(Standstill) standstill = NULL;
    int error = standstill_begin(target->pid, &standstill);
    const bool is_in_calls = !error && standstill_reach_calls(standstill, REACH_PATIENCE, &error);
    const bool takes_inexact = target->mode == TAKER_BEFORE_KILL ||
                               (target->mode == TAKER_FLUSH_EVEN_IF_BUSY && target->is_last_try);
    if (error || !(is_in_calls || takes_inexact))
        return result_of(error);
    if (chdir("cwd") < 0 || !become_its_user(status))
        return TAKER_FAILED;
    return target->take(&(TakerJob){memory, target->run, target->address, program, target->label,
                                    target->mode == TAKER_BEFORE_KILL, is_in_calls, takes_inexact});
}

// Each try changes user, and leaves the library as that of the other process.
static TakerResult take_in_child(const Target *target)
{
    const pid_t child = fork();
    if (child == 0) {
        alarm(STANDSTILL_SECONDS_MAX);
        _exit((int)take_once(target));
    }
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) &&
                   WEXITSTATUS(status) < TAKER_RESULTS
               ? (TakerResult)WEXITSTATUS(status)
               : TAKER_FAILED;
}

static Target target_in(Target target, const char *argument)
{
    char *rest = NULL;
    target.pid = (pid_t)g_ascii_strtoull(argument, &rest, 16);
    target.run = g_ascii_strtoull(rest + (*rest == ':'), &rest, 16);
    target.address = g_ascii_strtoull(rest + (*rest == ':'), &rest, 16);
    return target;
}

int taker_main(int argc, char **argv)
{
    Preloading preloading = PRELOADING_INIT;
    if (argc < 2 || preloading_load(&preloading) < 0)
        return EXIT_FAILED;
    Target common = {preloading.take, (TakerMode)g_ascii_digit_value(*argv[0]),
                     *argv[1] ? argv[1] : NULL};
    sigset_t none; // The engine blocks signals, and has them ignored.
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    signal(SIGCHLD, SIG_DFL);
    char **processes = argv + 2;
    const size_t count = (size_t)argc - 2;
    g_autofree char *digits = g_strnfill(count, '0' + TAKER_BUSY);
    for (const int64_t start = now(); strchr(digits, '0' + TAKER_BUSY) && !common.is_last_try;) {
        const int64_t spent = llabs(now() - start);
        common.is_last_try = spent > PATIENCE;
        g_usleep((gulong)MIN(spent, BETWEEN_TRIES) / 1000);
        for (size_t i = 0; i < count; i++) {
            const Target target = target_in(common, processes[i]);
            if (digits[i] == '0' + TAKER_BUSY)
                digits[i] = (char)('0' + take_in_child(&target));
        }
    }
    fputs(digits, stdout);
    preloading_clear(&preloading);
    return EXIT_FINE;
}
