#include "tools/preload/process.h"

#include "tools/preload/clang.h"
#include "tools/preload/dumps.h"
#include "tools/preload/ends.h"
#include "tools/preload/environment.h"
#include "tools/preload/llvm.h"
#include "tools/preload/llvm_continuous.h"
#include "tools/preload/modules.h"
#include "tools/preload/names.h"
#include "tools/preload/preload.h"
#include "tools/preload/runtime.h"
#include "tools/preload/signals.h"

#include <sys/prctl.h>
#include <sys/wait.h>

int __cxa_atexit(void (*handler)(void *), void *argument, void *module);
int __cxa_at_quick_exit(void (*handler)(void), void *module);
int at_quick_exit(void (*handler)(void));
int __register_atfork(void (*before)(void), void (*parent)(void), void (*child)(void),
                      void *module);
int pthread_atfork(void (*before)(void), void (*parent)(void), void (*child)(void));

static struct {
    bool started, instrumented, forked, went_plain, exiting;
    bool has_failed_flush, ends_command;
    bool child_carries_on; // during daemon()
    uint32_t dumps;
    Post description;
} process;

static const char *keep_path(int length, const char *path)
{
    char *copy = length > 0 ? system_keep((size_t)length + 1) : NULL;
    return copy ? memcpy(copy, path, (size_t)length) : NULL;
}

// Now, before a sandbox forbids these calls.
static void find_description(const char *program)
{
    static char path[PATH_MAX] LARGE;
    const char **texts = process.description.texts;
    texts[TEXT_LABEL] = setting()->label;
    texts[TEXT_COMMAND] = setting()->command;
    texts[TEXT_PROGRAM] = keep_path(system_readlink(program, path), path);
    texts[TEXT_DIRECTORY] = keep_path(system_getcwd(path), path);
    for (int text = 0; text < TEXT_COUNT; text++)
        if (texts[text])
            process.description.record.text_sizes[text] = (uint16_t)(strlen(texts[text]) + 1);
}

static uint64_t run_of(pid_t pid)
{
    return pid == exposed.pid ? exposed.run : spool_mix(exposed.run, (uint64_t)pid) | 1;
}

void process_stand_in(const char *program)
{
    find_description(program);
}

void process_set_label(Post *message, const char *label, const char *from_path)
{
    if (!label && !from_path)
        return;
    // The engine refuses a label that is too long, and for that it needs only the start.
    static char cut[SPOOL_TEXT_MAX] LARGE;
    if (label && strlen(label) >= sizeof cut)
        label = memcpy(cut, label, sizeof cut - 1);
    message->texts[TEXT_LABEL] = label ? label : from_path;
    message->record.text_sizes[TEXT_LABEL] = 0;
    message->record.number |= label ? 0 : RECORD_ESCAPED_LABEL;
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
    process_describe(&message, exposed.pid);
    message.record.kind = kind;
    message.record.number = number;
    message.record.dumps = process.dumps;
    message.record.address = (uintptr_t)&exposed;
    if (post_spool())
        post(&message);
}

// Under Yama, a taker needs this permission. The engine's id means nothing in another namespace.
static void admit_taker(void)
{
    const SpoolHeader *spool = post_spool();
    if (spool && spool->must_admit_engine && !system_confined &&
        process.description.record.namespace == spool->engine_namespace)
        SYSTEM_CALL(prctl, PR_SET_PTRACER, spool->engine);
}

// The time tells it from an earlier process with its id.
static void begin_run(void)
{
    struct timespec time = {0};
    LIBC(clock_gettime)(system_confined ? CLOCK_REALTIME_COARSE : CLOCK_REALTIME, &time);
    exposed.pid = (pid_t)SYSTEM_CALL(getpid);
    exposed.run =
        spool_mix(spool_mix(exposed.run, (uint64_t)nanoseconds_of(time)), (uint64_t)exposed.pid) |
        1;
    exposed.started = exposed.started ? exposed.started : nanoseconds_of(time);
    process.dumps = 0;
    process.went_plain = process.has_failed_flush = false;
    process.description.record.namespace = post_pid_namespace();
    admit_taker();
    report(RECORD_STARTED, 0);
    if (llvm_counts_only_in_files())
        report(RECORD_LAST_CAPTURE, true);
}

static void prepare_fork(void)
{
    if (!turn_take())
        return;
    clang_prepare_fork();
    llvm_prepare_fork();
    turn_give_back();
}

// A child takes its label from its environment, as it would after an exec.
static void follow_label(void)
{
    static char label[SPOOL_TEXT_MAX] LARGE;
    const char *wanted = environment_find(environ, LABEL_VARIABLE);
    if (!wanted || (exposed.label && strcmp(wanted, exposed.label) == 0))
        return;
    const size_t length = strlen(wanted) < sizeof label ? strlen(wanted) : sizeof label - 1;
    *(char *)mempcpy(label, wanted, length) = '\0';
    process.description.texts[TEXT_LABEL] = exposed.label = the_setting.label = label;
    process.description.record.text_sizes[TEXT_LABEL] = (uint16_t)(length + 1);
}

static void begin_child(void)
{
    dumps_forget_parent();
    llvm_forget_dump();
    exposed.interruptions = 0;
    exposed.turn = NULL;
    if (!process.child_carries_on) {
        capture_forget_parent();
        follow_label();
        exposed.clang_has_dumped = false;
    }
    process.child_carries_on = false;
    process.forked = true;
    begin_run();
}

bool process_was_forked(void)
{
    return process.forked;
}

static void at_quick_exit_last(void)
{
    ends_probably();
    process_note_end(END_EXIT_AT_ONCE);
}

static void begin_watching(void)
{
    process.instrumented = true;
    exposed.version = SPOOL_VERSION;
    exposed.environment = &environ;
    exposed.variable = setting()->variable;
    exposed.label = setting()->label;
    exposed.command = setting()->command;
    find_description("/proc/self/exe");
    names_prepare();
    if (libc_is_musl()) {
        LIBC(pthread_atfork)(prepare_fork, NULL, begin_child);
        LIBC(at_quick_exit)(at_quick_exit_last);
    } else {
        LIBC(__register_atfork)(prepare_fork, NULL, begin_child, NULL);
        LIBC(__cxa_at_quick_exit)(at_quick_exit_last, NULL);
    }
    begin_run();
    if (!modules_program_is_go())
        signals_start();
}

void process_watch(void)
{
    if (!process.instrumented)
        begin_watching();
}

static void look_at_modules(void)
{
    if (!process.started || !turn_take())
        return;
    const bool is_instrumented = modules_are_instrumented() || exposed.llvm_modules;
    turn_give_back();
    if (is_instrumented)
        process_watch();
}

bool process_is_instrumented(void)
{
    if (!process.instrumented)
        look_at_modules();
    return process.instrumented;
}

// A parent without the library may read the files as soon as it sees this process end.
void process_note_end(ProcessEnd how)
{
    if (!process.instrumented || SYSTEM_CALL(getpid) != exposed.pid)
        return;
    // What a child counts between fork and exec is next to nothing, and is never missed.
    const bool is_spawning = how == END_EXEC && process.forked;
    report(RECORD_ENDED, process.went_plain         ? END_WENT_PLAIN
                         : process.has_failed_flush ? END_AFTER_FAILED_FLUSH
                         : is_spawning              ? END_SPAWN
                                                    : how);
    if (setting()->flags[FLAG_UNWATCHED_PARENT] && process.dumps)
        post_write_all();
}

void process_note_last_capture(bool is_complete)
{
    if (exposed.module_count || exposed.llvm_modules)
        report(RECORD_LAST_CAPTURE, is_complete);
}

bool process_ends_command(void)
{
    return process.ends_command;
}

void process_note_failed_flush(void)
{
    process.has_failed_flush = true;
}

static void at_exit(void *unused)
{
    (void)unused;
    process.exiting = true;
    llvm_hand_over_files();
    process_note_end(END_EXIT);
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
    process.dumps += pid == exposed.pid;
    return setting()->flags[FLAG_UNWATCHED_PARENT] && (process.exiting || pid != exposed.pid);
}

void process_note_plain_dump(void)
{
    process.went_plain = true;
}

void process_note_exec(void)
{
    ends_probably();
    process_note_end(END_EXEC);
}

void process_note_failed_exec(void)
{
    const int saved_errno = errno;
    if (process.instrumented && SYSTEM_CALL(getpid) == exposed.pid)
        begin_run();
    errno = saved_errno;
}

// The start-up code of every module calls this if anyone defines it. A hook on dlopen would change
// whose search path applies.
HOOK(void, __gmon_start__, (void))
{
    look_at_modules();
}

// A module calls this from one of its last destructors. `handle` is one of its variables.
HOOK(void, __cxa_finalize, (void *handle))
{
    NEXT(__cxa_finalize)(handle);
    if ((!process.instrumented && !exposed.llvm_modules) || !ends_begin_capture())
        return;
    const int saved_errno = errno;
    llvm_note_unloading((uintptr_t)handle);
    FOR_EACH_MODULE (module) {
        if (!module_holds(module, (uintptr_t)handle))
            continue;
        if (!*module->name) // the program itself, which only an exit unloads
            process.ends_command = SYSTEM_CALL(getpid) == setting()->last_process;
        if (runtime_reads_environ())
            capture_at_unloading(module, (uintptr_t)__builtin_return_address(0));
        module->is_unloading = true;
    }
    errno = saved_errno;
    ends_finish_capture();
}

HOOK(int, dlclose, (void *handle))
{
    const int result = NEXT(dlclose)(handle);
    if (process.instrumented && turn_take()) {
        modules_forget_unloaded();
        turn_give_back();
    }
    return result;
}

// The parent ends inside libc, unseen by the runtime too, so the child carries its counts on.
HOOK(int, daemon, (int keep_directory, int keep_streams))
{
    process_note_end(END_SPAWN);
    process.child_carries_on = true;
    const int result = NEXT(daemon)(keep_directory, keep_streams);
    process.child_carries_on = false;
    return result;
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
