// The calls that start a program. Each puts the library and the label back into the environment.
#include "tools/preload/exec.h"

#include "tools/preload/environment.h"
#include "tools/preload/preload.h"
#include "tools/preload/process.h"

#include <stdarg.h>

enum { STACK_ROOM = 2048 };

// After vfork, a mapping would stay in the parent for good. So a thread keeps one for all its
// calls.
static void *large_room(size_t size)
{
    static _Thread_local Room room __attribute__((tls_model("initial-exec")));
    if (size > room.size || !room.bytes) {
        room_release(&room);
        room = room_take(2 * size);
    }
    return room.bytes;
}

static void report_unwatched(const Launch *launch, const char *path, ProgramKind kind)
{
    auto_room room = room_take(PATH_MAX);
    const char *label = environment_find(launch->environment, LABEL_VARIABLE);
    Post message = {{.kind = RECORD_UNWATCHED, .number = kind == PROGRAM_STATIC},
                    {[TEXT_LABEL] = label ? label : setting()->label,
                     [TEXT_PATH] = environment_find(launch->environment, "GCOV_PREFIX"),
                     [TEXT_PROGRAM] = path}};
    if (room.bytes && system_getcwd(room.bytes) > 0)
        message.texts[TEXT_DIRECTORY] = room.bytes;
    for (int text = 0; text < TEXT_COUNT; text++)
        if (message.texts[text] && strlen(message.texts[text]) >= SPOOL_TEXT_MAX)
            message.texts[text] = NULL;
    if (post_spool())
        post(&message);
    post_write_all();
}

int exec_launch(const Launch *launch, Starter *start)
{
    if (!setting()->variable || !launch->path)
        return start(launch, launch->environment);
    const size_t for_environment = environment_room(launch->environment);
    const size_t size = for_environment + (launch->search ? program_search_room(launch->path) : 0);
    char *room = size <= STACK_ROOM ? __builtin_alloca(size) : large_room(size);
    if (!room)
        return start(launch, launch->environment);

    const char *path =
        launch->search ? program_search(launch->path, room + for_environment) : launch->path;
    ProgramKind kind = path ? program_kind(launch->at, path) : PROGRAM_MISSING;
    if (kind == PROGRAM_STATIC || kind == PROGRAM_CANNOT_LOAD)
        report_unwatched(launch, path, kind);
    const bool ends = kind != PROGRAM_MISSING && !launch->spawns;
    if (ends)
        process_note_exec();
    if (kind == PROGRAM_MISSING) // unless a spawn changes directory first
        kind = PROGRAM_WATCHED;
    const int result = start(launch, environment_extend(launch->environment, kind, room));
    if (ends)
        process_note_failed_exec();
    return result;
}

// The others are all passed on to one of these two, since only they take an environment.
static int start_by_exec(const Launch *launch, char *const *environment)
{
    typedef int Exec(const char *, char *const *, char *const *);
    Exec *next = launch->search ? REMEMBERED(Exec, symbol_next("execvpe"))
                                : REMEMBERED(Exec, symbol_next("execve"));
    return next(launch->path, launch->arguments, environment);
}

int exec_program(const char *path, bool search, char *const *arguments, char *const *environment)
{
    return exec_launch(&(Launch){AT_FDCWD, path, arguments, environment, search}, start_by_exec);
}

HOOK(int, execve, (const char *path, char *const *arguments, char *const *environment))
{
    return exec_program(path, false, arguments, environment);
}

HOOK(int, execvpe, (const char *name, char *const *arguments, char *const *environment))
{
    return exec_program(name, true, arguments, environment);
}

HOOK(int, execv, (const char *path, char *const *arguments))
{
    return exec_program(path, false, arguments, environ);
}

HOOK(int, execvp, (const char *name, char *const *arguments))
{
    return exec_program(name, true, arguments, environ);
}

static int exec_list(const char *path, bool search, bool has_environment, char *first, va_list rest)
{
    size_t count = 1;
    va_list counted;
    va_copy(counted, rest);
    for (const char *argument = first; argument; count++)
        argument = va_arg(counted, char *);
    va_end(counted);
    char **arguments = __builtin_alloca(count * sizeof *arguments);
    for (size_t i = 0; i < count; i++)
        arguments[i] = i ? va_arg(rest, char *) : first;
    return exec_program(path, search, arguments, has_environment ? va_arg(rest, char **) : environ);
}

#define HOOK_LIST(name, search, has_environment)                                  \
    HOOK(int, name, (const char *path, char *first, ...))                         \
    {                                                                             \
        va_list rest;                                                             \
        va_start(rest, first);                                                    \
        const int result = exec_list(path, search, has_environment, first, rest); \
        va_end(rest);                                                             \
        return result;                                                            \
    }
HOOK_LIST(execl, false, false)
HOOK_LIST(execlp, true, false)
HOOK_LIST(execle, false, true)

static int start_by_descriptor(const Launch *launch, char *const *environment)
{
    const long error = SYSTEM_CALL(execveat, launch->at, launch->path, launch->arguments,
                                   environment, launch->flags);
    errno = (int)-error;
    return -1;
}

HOOK(int, execveat,
     (int at, const char *path, char *const *arguments, char *const *environment, int flags))
{
    return exec_launch(&(Launch){at, path, arguments, environment, .flags = flags},
                       start_by_descriptor);
}

static int start_by_fexecve(const Launch *launch, char *const *environment)
{
    return REMEMBERED(fexecve, symbol_next("fexecve"))(launch->at, launch->arguments, environment);
}

HOOK(int, fexecve, (int fd, char *const *arguments, char *const *environment))
{
    return exec_launch(&(Launch){fd, "", arguments, environment}, start_by_fexecve);
}

static int start_by_spawn(const Launch *launch, char *const *environment)
{
    __typeof__(posix_spawn) *next = launch->search
                                        ? REMEMBERED(posix_spawn, symbol_next("posix_spawnp"))
                                        : REMEMBERED(posix_spawn, symbol_next("posix_spawn"));
    return next(launch->pid, launch->path, launch->actions, launch->attributes, launch->arguments,
                environment);
}

int exec_spawn(Launch launch)
{
    launch.at = AT_FDCWD;
    launch.spawns = true;
    return exec_launch(&launch, start_by_spawn);
}

#define HOOK_SPAWN(name, searches)                                                              \
    HOOK(int, name,                                                                             \
         (pid_t * pid, const char *path, const posix_spawn_file_actions_t *actions,             \
          const posix_spawnattr_t *attributes, char *const *arguments, char *const *variables)) \
    {                                                                                           \
        return exec_spawn((Launch){.path = path,                                                \
                                   .arguments = arguments,                                      \
                                   .environment = variables,                                    \
                                   .search = (searches),                                        \
                                   .pid = pid,                                                  \
                                   .actions = actions,                                          \
                                   .attributes = attributes});                                  \
    }
HOOK_SPAWN(posix_spawn, false)
HOOK_SPAWN(posix_spawnp, true)
