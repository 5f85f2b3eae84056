#include "tools/preload/llvm.h"

#include "tools/preload/dumps.h"
#include "tools/preload/ends.h"
#include "tools/preload/environment.h"
#include "tools/preload/llvm_continuous.h"
#include "tools/preload/modules.h"
#include "tools/preload/preload.h"
#include "tools/preload/process.h"
#include "tools/preload/runtime.h"

typedef enum {
    NEXT_UNKNOWN,
    NEXT_EMPTIES_FILE, // or maps it
    NEXT_MAPS_FILE,
    NEXT_SETS_HANDLER,
    NEXT_DUMPS,
    NEXT_MAY_DUMP, // unless it is not a runtime at all
} NextStep;

static _Thread_local struct {
    NextStep next_step;
    const void *asker;  // of the last variable
    LlvmModule *module; // whose runtime that is, while it starts
    bool dumps_plainly;
} thread __attribute__((tls_model("initial-exec")));

// The dump that leads nowhere. The turn guards it.
static struct {
    bool is_going, is_programs;
    LlvmModule *module; // Of the program's own dump, it is known only once the file is open.
    const char *path;   // NULL until it is opened
    FILE *stream;
    void *way_out[5]; // of a handler
} dump;

static bool is_dumping(void)
{
    return dump.is_going && turn_is_mine();
}

void llvm_forget_dump(void)
{
    dump.is_going = false;
}

static void close_stream(void)
{
    FILE *stream = dump.stream;
    dump.stream = NULL;
    if (stream)
        LIBC(fclose)(stream);
}

// Returns whether it opened a file. If not, the program has dumped, or has given it a stream.
__attribute__((noinline)) static bool follow_handler(LlvmModule *module)
{
    dump = (typeof(dump)){.is_going = true, .module = module};
    if (__builtin_setjmp(dump.way_out) == 0)
        module->handler(module->argument);
    close_stream();
    dump.module->is_located |= dump.path != NULL;
    dump.is_going = false;
    return dump.path;
}

static void dump_plainly(void (*handler)(void *), void *argument)
{
    thread.dumps_plainly = true;
    handler(argument);
    thread.dumps_plainly = false;
}

// A runtime's texts lie in its module, even where a sanitizer passes its calls on.
static LlvmModule *module_holding(const char *text)
{
    FOR_EACH_LLVM_MODULE (module)
        if (module->state == LLVM_IN_MEMORY && module_holds(&module->image.memory, (uintptr_t)text))
            return module;
    return NULL;
}

// After __llvm_profile_dump the handler would only print a note, so then the next dump must tell.
static void follow_new_name(LlvmModule *module)
{
    if (!module->handler || module->has_written_itself || !ends_begin_capture())
        return;
    const int saved_errno = errno;
    follow_handler(module);
    errno = saved_errno;
    ends_finish_capture();
}

// NULL if there is no room.
static LlvmModule *add_runtime(const char *text)
{
    Module memory = {0};
    if (!modules_find_extent((uintptr_t)text, &memory.start, &memory.end) || !turn_take())
        return NULL;
    LlvmModule *module = llvm_add_module(memory);
    turn_give_back();
    return module;
}

// A runtime asks this whenever it is given a name for its file.
static void note_naming(const char *text, bool is_first_in_process_tree)
{
    LlvmModule *renamed = module_holding(text);
    if (renamed)
        follow_new_name(renamed);
    else if ((thread.module = add_runtime(text)))
        thread.next_step = is_first_in_process_tree ? NEXT_EMPTIES_FILE : NEXT_MAPS_FILE;
}

void llvm_note_variable(const char *name, const char *value, const void *caller)
{
    thread.next_step = NEXT_UNKNOWN;
    thread.asker = caller;
    if (is_dumping() && !dump.module && strcmp(name, "LLVM_VP_BUFFER_SIZE") == 0)
        dump.module = module_holding(name);
    if (strcmp(name, "LLVM_VP_MAX_NUM_VALS_PER_SITE") == 0 &&
        (thread.module = module_holding(name)))
        thread.next_step = NEXT_SETS_HANDLER;
    if (strcmp(name, "__LLVM_PROFILE_RT_INIT_ONCE") == 0 && setting()->variable)
        note_naming(name, !value);
}

bool llvm_note_announcement(const void *caller)
{
    thread.next_step = NEXT_UNKNOWN;
    if (is_dumping() && !dump.is_programs) {
        dump.module->announcer = caller;
        return true;
    }
    FOR_EACH_LLVM_MODULE (module) {
        if (module->state != LLVM_IN_MEMORY || thread.dumps_plainly)
            continue;
        if (module->announcer == caller)
            thread.next_step = NEXT_DUMPS;
        else if (!module->handler && thread.next_step == NEXT_UNKNOWN)
            thread.next_step = NEXT_MAY_DUMP;
    }
    return false;
}

// A program that starts the runtime by hand goes on to open files of its own.
bool llvm_is_emptying(const char *path, const char *mode, const void *caller)
{
    if (thread.next_step != NEXT_EMPTIES_FILE || !mode || strcmp(mode, "w") != 0)
        return false;
    thread.next_step = NEXT_MAPS_FILE;
    return ends_in(path, ".profraw") || runtime_is_same_function(caller, thread.asker);
}

// A runtime that cannot count in a file gives up before it opens one, so the next may be any.
static bool is_continuous(const char *path)
{
    const char *pattern = environment_find(environ, "LLVM_PROFILE_FILE");
    if (!path || !pattern || !*pattern)
        return ends_in(path, ".profraw");
    const char *ending = pattern;
    bool has_letter = false;
    for (const char *at = pattern; *(at = strchrnul(at, '%'));) {
        while (*++at >= '0' && *at <= '9')
            continue;
        has_letter |= *at == 'c';
        ending = at += *at != '\0';
    }
    const size_t start = (size_t)(strchrnul(pattern, '%') - pattern);
    return has_letter && strlen(path) >= start && memcmp(path, pattern, start) == 0 &&
           ends_in(path, ending);
}

// It has no system call, and reads as empty. That allows all that a runtime does for %m.
static FILE *open_nowhere(void)
{
    if (!dump.stream)
        dump.stream = dumps_open_empty_stream();
    return dump.stream;
}

// Without a handler the dump cannot be repeated, so it must go the plain way now or never.
static void begin_programs_dump(const char *path, bool has_handler)
{
    if (!process_is_instrumented() || !ends_begin_capture())
        return;
    if (has_handler || llvm_may_take_all(path)) {
        dump = (typeof(dump)){.is_going = true, .is_programs = true};
        return;
    }
    process_note_plain_dump();
    ends_finish_capture();
}

// `appends` and `updates` tell how it is opened. Gives DUMP_FD for a dump.
static int open_for_runtime(const char *path, bool appends, bool updates)
{
    const NextStep step = thread.next_step;
    if (step == NEXT_UNKNOWN && !dump.is_going)
        return -1;
    thread.next_step = NEXT_UNKNOWN;
    if ((step == NEXT_EMPTIES_FILE || step == NEXT_MAPS_FILE) && updates && is_continuous(path))
        return llvm_open_continuous(thread.module, path);
    if ((appends || updates) &&
        (step == NEXT_DUMPS || (step == NEXT_MAY_DUMP && ends_in(path, ".profraw"))))
        begin_programs_dump(path, step == NEXT_DUMPS);
    if (!is_dumping() || dump.path)
        return -1;
    dump.path = path;
    if (dump.module)
        llvm_set_path(dump.module, path);
    return DUMP_FD;
}

bool llvm_takes_open(const char *path, int flags, int *fd)
{
    *fd = open_for_runtime(path, false, flags == (O_RDWR | O_CREAT));
    return *fd >= 0;
}

FILE *llvm_stream_of(int fd)
{
    return fd == DUMP_FD && is_dumping() ? open_nowhere() : NULL;
}

FILE *llvm_open_stream(const char *path, const char *mode)
{
    if (!mode || strcmp(mode, "w") == 0)
        return NULL;
    const int fd = open_for_runtime(path, strcmp(mode, "ab") == 0, strcmp(mode, "w+b") == 0);
    return fd < 0 ? NULL : fd == DUMP_FD ? open_nowhere() : LIBC(fdopen)(fd, mode);
}

// After the sections, the runtime would look for values in every function, which takes as long as
// the hand-over. It holds no lock and has nothing to undo, but a wrapper of fwrite might.
static bool may_leave_handler(const void *caller)
{
    enum { RUNTIME_SIZE_MAX = 1 << 14 };
    LlvmView view;
    const uintptr_t distance = (uintptr_t)caller - (uintptr_t)dump.module->handler;
    return !dump.is_programs && distance + RUNTIME_SIZE_MAX < 2 * (uintptr_t)RUNTIME_SIZE_MAX &&
           llvm_image_view(&dump.module->image, &view);
}

bool llvm_write(const void *bytes, size_t size, const FILE *file, const void *caller)
{
    if (!is_dumping() || file != dump.stream)
        return false;
    if (dump.module && !dump.module->is_located)
        llvm_image_note(&dump.module->image, bytes, size);
    if (dump.module && may_leave_handler(caller))
        __builtin_longjmp(dump.way_out, 1);
    return true;
}

// The counters start from zero, so that a later dump repeats nothing. With %m, a file that is
// written plainly has first been added to them.
static void finish_programs_dump(LlvmModule *module)
{
    llvm_set_path(module, dump.path);
    module->is_located = true;
    const LlvmOutcome outcome = llvm_hand_over(module, &module->image, (Capture){CAPTURE_DUMP});
    module->has_written_itself = true;
    dump.is_going = false;
    if (outcome == LLVM_LEFT_OUTSIDE || (outcome != LLVM_TAKEN && !module->handler))
        process_note_plain_dump();
    if (outcome != LLVM_TAKEN && module->handler)
        dump_plainly(module->handler, module->argument);
    if (outcome <= LLVM_TAKEN_BUT_WANTED)
        llvm_clear_counts(&module->image);
}

bool llvm_close(FILE *file)
{
    if (!is_dumping() || file != dump.stream)
        return false;
    const int saved_errno = errno;
    close_stream();
    if (dump.is_programs && dump.module)
        finish_programs_dump(dump.module);
    if (dump.is_programs) {
        dump.is_going = false;
        ends_finish_capture();
    }
    errno = saved_errno;
    return true;
}

// The engine makes the directories that it needs.
HOOK(int, mkdir, (const char *path, mode_t mode))
{
    return is_dumping() ? 0 : NEXT(mkdir)(path, mode);
}

HOOK(int, ftruncate, (int fd, long size))
{
    return fd < 0 && is_dumping() ? 0 : NEXT(ftruncate)(fd, size);
}

HOOK(int, ftruncate64, (int fd, int64_t size))
{
    return fd < 0 && is_dumping() ? 0 : NEXT(ftruncate64)(fd, size);
}

static void dump_at_exit(void *context)
{
    LlvmModule *module = context;
    const int saved_errno = errno;
    const bool has_turn = setting()->variable && ends_begin_capture();
    const bool has_opened = has_turn && follow_handler(module);
    const LlvmOutcome outcome =
        has_opened ? llvm_hand_over(module, &module->image, (Capture){CAPTURE_DUMP})
        : has_turn ? LLVM_TAKEN
                   : LLVM_LEFT_OUTSIDE;
    if (outcome == LLVM_LEFT_OUTSIDE)
        process_note_plain_dump();
    else if (outcome == LLVM_LEFT_IN_DIRECTORY || !has_opened || module->has_written_itself)
        process_note_last_capture(true);
    void (*handler)(void *) = module->handler;
    void *argument = module->argument;
    module->state = LLVM_GONE;
    if (has_turn)
        ends_finish_capture();
    errno = saved_errno;
    if (outcome != LLVM_TAKEN)
        dump_plainly(handler, argument);
}

// These sanitizers put a handler of their own in its place, which may be called only once.
static bool are_handlers_wrapped(void)
{
    return symbol_in_program("__tsan_init") || symbol_in_program("__msan_init");
}

static bool take_handler(LlvmModule *module, void (*handler)(void *), void *argument)
{
    if (are_handlers_wrapped() || !turn_take())
        return false;
    const int saved_errno = errno;
    module->handler = handler;
    module->argument = argument;
    follow_handler(module);
    errno = saved_errno;
    turn_give_back();
    return true;
}

HOOK(int, __cxa_atexit, (void (*handler)(void *), void *argument, void *handle))
{
    if (thread.next_step != NEXT_SETS_HANDLER)
        return NEXT(__cxa_atexit)(handler, argument, handle);
    thread.next_step = NEXT_UNKNOWN;
    LlvmModule *module = thread.module;
    const bool is_taken = take_handler(module, handler, argument);
    process_is_instrumented();
    return is_taken ? NEXT(__cxa_atexit)(dump_at_exit, module, handle)
                    : NEXT(__cxa_atexit)(handler, argument, handle);
}
