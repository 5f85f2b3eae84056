#include "tools/preload/runtime.h"

#include "tools/preload/llvm.h"
#include "tools/preload/modules.h"
#include "tools/preload/preload.h"
#include "tools/preload/process.h"

#include <stdlib.h>

// Every runtime asks for GCOV_PREFIX before it dumps: clang's for each file, GCC's once for all
// objects of a program or library, which it then opens from one place in its code. Both call
// getpid for each file, only to fill in a lock request.
enum { SAME_FUNCTION_BYTES = 512 };

static _Thread_local struct {
    bool announced, new_round;
    pid_t dumping, last_pid;
    const char *open_site, *getpid_site; // in GCC's runtime
    const char *last_getpid;
} thread __attribute__((tls_model("initial-exec")));

HOOK(char *, getenv, (const char *name))
{
    setting();
    if (name && strcmp(name, "GCOV_PREFIX") == 0) {
        thread.announced = true;
        thread.getpid_site = NULL;
    }
    char *value = NEXT(getenv)(name);
    if (name)
        llvm_note_variable(name, value, __builtin_return_address(0));
    return value;
}

HOOK(pid_t, getpid, (void))
{
    thread.last_getpid = __builtin_return_address(0);
    if (NEXT(getpid) != LIBC(getpid))
        return NEXT(getpid)();
    if (thread.dumping)
        return thread.dumping;
    if (thread.last_getpid != thread.getpid_site)
        thread.last_pid = LIBC(getpid)();
    return thread.last_pid;
}

bool runtime_reads_environ(void)
{
    static char *(*const volatile resolved_getenv)(const char *) = getenv;
    return resolved_getenv == REMEMBERED(getenv, symbol_own("getenv"));
}

// Some programs, bash for one, bring their own getenv, and tests preload mocks of both functions.
// A sign that cannot be seen is not asked for.
static bool may_have_been_announced(bool gcc, bool after_getpid)
{
    static pid_t (*const volatile resolved_getpid)(void) = getpid;
    return !runtime_reads_environ() &&
           (!gcc || after_getpid || resolved_getpid != REMEMBERED(getpid, symbol_own("getpid")));
}

bool runtime_is_same_function(const void *call, const void *other_call)
{
    return (uintptr_t)call - (uintptr_t)other_call + SAME_FUNCTION_BYTES < 2 * SAME_FUNCTION_BYTES;
}

bool runtime_is_opening(const char *path, int flags, const void *caller)
{
    const bool gcc = flags == (O_RDWR | O_CREAT);
    if ((!gcc && flags != O_RDWR) || !has_extension(path, ".gcda"))
        return false;
    if (gcc && caller == thread.open_site && thread.getpid_site)
        return true;
    if (thread.announced && !process_is_instrumented())
        modules_look_for_owner(path);
    if (!process_is_instrumented()) {
        thread.announced = false;
        return false;
    }
    const bool after_getpid = runtime_is_same_function(caller, thread.last_getpid);
    if (!thread.announced && !(gcc && caller == thread.open_site) &&
        !may_have_been_announced(gcc, after_getpid))
        return false;
    thread.new_round = gcc && thread.announced;
    thread.announced = false;
    if (gcc) {
        thread.open_site = caller;
        thread.getpid_site = after_getpid ? thread.last_getpid : NULL;
    }
    return true;
}

bool runtime_take_new_round(void)
{
    const bool new_round = thread.new_round;
    thread.new_round = false;
    return new_round;
}

void runtime_set_dumping(pid_t pid)
{
    thread.dumping = pid;
}
