#include "tools/preload/process.h"

#include "tools/preload/dumps.h"
#include "tools/preload/modules.h"
#include "tools/preload/preload.h"

#include <sys/wait.h>

int __cxa_atexit(void (*handler)(void *), void *argument, void *module);
int __register_atfork(void (*before)(void), void (*parent)(void), void (*child)(void),
                      void *module);
int pthread_atfork(void (*before)(void), void (*parent)(void), void (*child)(void));

static struct {
    bool started, instrumented, forked, went_plain, exiting;
    pid_t pid;
    uint64_t birth; // tells it from an earlier process with its id
    uint32_t dumps;
    Post description;
} process;

static const char *keep_path(int length, const char *path)
{
    char *copy = length > 0 ? system_keep((size_t)length + 1) : NULL;
    return copy ? memcpy(copy, path, (size_t)length) : NULL;
}

// Now, before a sandbox forbids these calls.
static void find_description(void)
{
    auto_room room = room_take(PATH_MAX);
    const char **texts = process.description.texts;
    texts[TEXT_LABEL] = setting()->label;
    texts[TEXT_COMMAND] = setting()->command;
    if (room.bytes) {
        texts[TEXT_PROGRAM] = keep_path(system_readlink("/proc/self/exe", room.bytes), room.bytes);
        texts[TEXT_DIRECTORY] = keep_path(system_getcwd(room.bytes), room.bytes);
    }
    for (int text = 0; text < TEXT_COUNT; text++)
        if (texts[text])
            process.description.record.text_sizes[text] = (uint16_t)(strlen(texts[text]) + 1);
}

static uint64_t run_of(pid_t pid)
{
    return spool_mix(process.birth, (uint64_t)pid) | 1;
}

void process_describe(Post *message, pid_t pid)
{
    *message = process.description;
    message->record.run = run_of(pid);
    message->record.pid = (uint32_t)pid;
}

static void report(RecordKind kind, uint32_t number)
{
    Post message;
    process_describe(&message, process.pid);
    message.record.kind = kind;
    message.record.number = number;
    message.record.dumps = process.dumps;
    if (post_spool())
        post(&message);
}

static void begin_run(void)
{
    struct timespec time = {0};
    LIBC(clock_gettime)(system_confined ? CLOCK_REALTIME_COARSE : CLOCK_REALTIME, &time);
    process.birth = spool_mix(process.birth, (uint64_t)nanoseconds_of(time));
    process.pid = (pid_t)SYSTEM_CALL(getpid);
    process.dumps = 0;
    process.went_plain = false;
    report(RECORD_STARTED, 0);
}

static void begin_child(void)
{
    dumps_forget_parent();
    process.forked = true;
    begin_run();
}

bool process_is_instrumented(void)
{
    if (process.instrumented || !process.started || !modules_are_instrumented())
        return process.instrumented;
    process.instrumented = true;
    find_description();
    dumps_prepare();
    if (libc_is_musl())
        LIBC(pthread_atfork)(NULL, NULL, begin_child);
    else
        LIBC(__register_atfork)(NULL, NULL, begin_child, NULL);
    begin_run();
    return true;
}

// A parent without the library may read the files as soon as it sees this process end.
static void end_run(ProcessEnd how)
{
    if (!process.instrumented || SYSTEM_CALL(getpid) != process.pid)
        return;
    // What a child counts between fork and exec is next to nothing, and is never missed.
    const bool is_spawning = how == END_EXEC && process.forked;
    report(RECORD_ENDED, process.went_plain ? END_WENT_PLAIN : is_spawning ? END_SPAWN : how);
    if (setting()->flags[FLAG_UNWATCHED_PARENT] && process.dumps)
        post_write_all();
}

static void at_exit(void *unused)
{
    (void)unused;
    process.exiting = true;
    end_run(END_EXIT);
}

// musl runs all handlers first, and then the destructors, those of a preloaded library last.
__attribute__((destructor)) static void at_unloading(void)
{
    if (libc_is_musl())
        at_exit(NULL);
}

// Under glibc, a handler from before `main` runs after all destructors, and so after the dumps.
void process_start(void)
{
    process.started = true;
    if (!libc_is_musl())
        LIBC(__cxa_atexit)(at_exit, NULL, NULL);
    process_is_instrumented();
}

bool process_note_dump(pid_t pid)
{
    process.dumps += pid == process.pid;
    return setting()->flags[FLAG_UNWATCHED_PARENT] && (process.exiting || pid != process.pid);
}

void process_note_plain_dump(void)
{
    process.went_plain = true;
}

void process_note_exec(void)
{
    end_run(END_EXEC);
}

// The start-up code of every module calls this if anyone defines it. A hook on dlopen would change
// whose search path applies.
HOOK(void, __gmon_start__, (void))
{
    process_is_instrumented();
}

#define HOOK_EXIT(name)            \
    HOOK(void, name, (int status)) \
    {                              \
        end_run(END_EXIT_AT_ONCE); \
        NEXT(name)(status);        \
    }
HOOK_EXIT(_exit)
HOOK_EXIT(_Exit)

// The parent ends inside libc, unseen by the runtime too, so the child carries its counts on.
HOOK(int, daemon, (int keep_directory, int keep_streams))
{
    end_run(END_SPAWN);
    return NEXT(daemon)(keep_directory, keep_streams);
}

static void report_death(pid_t pid, int signal)
{
    if (post_spool())
        post(&(Post){{.kind = RECORD_KILLED, .pid = (uint32_t)pid, .number = (uint32_t)signal}});
}

void process_note_child(pid_t pid, int status)
{
    if (pid > 0 && WIFSIGNALED(status))
        report_death(pid, WTERMSIG(status));
}

#define HOOK_WAIT(name, parameters, arguments)              \
    HOOK(pid_t, name, parameters)                           \
    {                                                       \
        int unwanted = 0;                                   \
        status = status ? status : &unwanted;               \
        const pid_t ended = PASS_ON(name, arguments);       \
        process_note_child(ended, ended > 0 ? *status : 0); \
        return ended;                                       \
    }
HOOK_WAIT(wait, (int *status), (status))
HOOK_WAIT(waitpid, (pid_t pid, int *status, int options), (pid, status, options))
HOOK_WAIT(wait3, (int *status, int options, void *usage), (status, options, usage))
HOOK_WAIT(wait4, (pid_t pid, int *status, int options, void *usage), (pid, status, options, usage))

HOOK(int, waitid, (idtype_t type, id_t id, siginfo_t *info, int options))
{
    const int result = NEXT(waitid)(type, id, info, options);
    if (result == 0 && info && info->si_pid &&
        (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED))
        report_death(info->si_pid, info->si_status);
    return result;
}
