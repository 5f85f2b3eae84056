#include "tools/preload/llvm.h"

#include "tools/preload/ends.h"
#include "tools/preload/image.h"
#include "tools/preload/llvm_counters.h"
#include "tools/preload/memory.h"
#include "tools/preload/modules.h"
#include "tools/preload/names.h"
#include "tools/preload/packet.h"
#include "tools/preload/preload.h"
#include "tools/preload/process.h"

#include <sys/mman.h>

typedef void Handler(void *argument);

typedef struct {
    Handler *handler; // NULL once the module has dumped for good
    void *argument;
    LlvmImage last; // Its `written` is 0 until the handler has been called.
} Runtime;

static Runtime runtimes[MODULES_MAX] LARGE;
static uint32_t runtime_count;

typedef enum { NEXT_UNKNOWN, NEXT_EMPTIES_FILE, NEXT_SETS_HANDLER } NextStep;
static _Thread_local NextStep next_step __attribute__((tls_model("initial-exec")));

// The turn guards it.
static struct {
    Runtime *runtime; // NULL between dumps
    bool only_looks;
    bool has_opened, has_place;
    bool is_default_name; // The program was given no place for its file.
    Aim aim;
    Image image;
} dump;

void llvm_note_variable(const char *name)
{
    next_step = strcmp(name, "__LLVM_PROFILE_RT_INIT_ONCE") == 0     ? NEXT_EMPTIES_FILE
                : strcmp(name, "LLVM_VP_MAX_NUM_VALS_PER_SITE") == 0 ? NEXT_SETS_HANDLER
                                                                     : NEXT_UNKNOWN;
}

bool llvm_is_emptying(const char *mode)
{
    const bool empties = next_step == NEXT_EMPTIES_FILE && mode && strcmp(mode, "w") == 0;
    next_step = empties ? NEXT_UNKNOWN : next_step;
    return empties && setting()->variable;
}

bool llvm_is_dumping(void)
{
    return dump.runtime && turn_is_mine();
}

// With %m the runtime locks, measures and truncates its file, all of which an empty one allows.
int llvm_open(const char *path)
{
    names_begin_round();
    dump.has_opened = true;
    dump.has_place = names_find(path, &dump.aim);
    dump.is_default_name = starts_with(path, "default") && !*strchrnul(path, '/');
    const int fd = (int)SYSTEM_CALL(memfd_create, "profile", MFD_CLOEXEC);
    errno = fd < 0 ? -fd : errno;
    return fd < 0 ? -1 : fd;
}

bool llvm_write(const void *bytes, size_t size, FILE *file)
{
    if (!dump.has_opened || LIBC(fileno)(file) == STDERR_FILENO)
        return false;
    llvm_image_note(&dump.runtime->last, bytes, size);
    if (!dump.only_looks)
        image_append(&dump.image, bytes, size);
    return true;
}

static void call_handler(Runtime *runtime, bool only_looks)
{
    runtime->last = (LlvmImage){runtime->last.start, runtime->last.end};
    dump.has_opened = false;
    dump.only_looks = only_looks || !image_begin(&dump.image);
    dump.runtime = runtime;
    runtime->handler(runtime->argument);
    dump.runtime = NULL;
}

static bool pack_counts(Runtime *runtime, uint64_t key, Post *message)
{
    packet_begin();
    packet_begin_object(&dump.aim);
    packet_end_object(&dump.aim, key);
    return llvm_pack_counters(&runtime->last) && packet_finish(message, 1, 0);
}

// The engine takes the layout from it, and tells the table of names once it has that.
static bool pack_image(Runtime *runtime, uint64_t key, Post *message)
{
    call_handler(runtime, false);
    if (dump.only_looks || dump.image.failed || !dump.has_place)
        return false;
    message->record.kind = RECORD_MODULE;
    message->record.key = key;
    message->texts[TEXT_PATH] = dump.aim.place;
    message->image = image_finish(&dump.image, &message->record);
    message->is_urgent = true;
    return true;
}

static bool hand_over(Runtime *runtime, Capture capture)
{
    SpoolHeader *spool = post_spool();
    if (!spool || !dump.has_place || !llvm_image_is_mergeable(&runtime->last) ||
        !post_engine_serves())
        return false;
    bool is_packable = false;
    const size_t directory = (size_t)(last_component(dump.aim.place) - dump.aim.place);
    const uint64_t key = spool_mix(spool_name_key(dump.aim.place, directory),
                                   llvm_layout_key(&runtime->last, &is_packable)) |
                         1;
    SpoolName *name = dump.aim.name = spool_name(spool, key, true);
    // Whoever lists the directory after this process must find the module's file.
    const uint32_t era = spool->modules_removed + 1;
    const bool lacks_file = !setting()->flags[FLAG_MOUNTED] && (!name || name->seen_in != era);

    const pid_t pid = (pid_t)SYSTEM_CALL(getpid);
    Post message;
    process_describe(&message, pid);
    message.record.number = capture.kind == CAPTURE_FLUSH ? RECORD_IS_FLUSH : 0;
    // As with clang's .gcda files, the counts assume that every call returns.
    message.record.ending = capture.ending == ENDING_DUMPED ? ENDING_DUMPED : ENDING_INTERRUPTED;
    message.record.linked = memory_is_own() ? modules_link_time() : exposed.started;
    process_set_label(&message, capture.label, dump.aim.label);
    if (!(packet_engine_knows(&dump.aim, key)
              ? pack_counts(runtime, key, &message)
              : pack_image(runtime, is_packable ? key : 0, &message)) ||
        !post(&message))
        return false;
    if (process_note_dump(pid) || lacks_file)
        post_write_all();
    if (lacks_file && name)
        name->seen_in = era;
    return true;
}

// A handler that opens nothing has nothing left to write: the program has dumped, or counts in a
// mapping of its file.
static bool capture_runtime(Runtime *runtime, Capture capture)
{
    dump.has_opened = false;
    if (system_confined)
        return false;
    call_handler(runtime, true);
    return !dump.has_opened || hand_over(runtime, capture);
}

// A file that was aimed outside DIR on purpose is written there too, for the scripts that expect
// it.
static void dump_at_exit(void *context)
{
    Runtime *runtime = context;
    const int saved_errno = errno;
    const bool has_turn = setting()->variable && ends_begin_capture();
    const bool is_taken = has_turn && capture_runtime(runtime, (Capture){CAPTURE_DUMP});
    const bool is_done =
        is_taken && !(dump.has_opened && dump.aim.outside && !dump.is_default_name);
    // The engine finds a file below DIR by itself, and says so if it cannot merge it.
    const bool is_lost =
        !is_taken && !(has_turn && dump.has_opened && dump.has_place && !dump.aim.outside);
    if (is_lost)
        process_note_plain_dump();
    else if (!is_taken || !dump.has_opened)
        process_note_last_capture(true);
    Handler *handler = runtime->handler;
    runtime->handler = NULL;
    if (has_turn)
        ends_finish_capture();
    errno = saved_errno;
    if (!is_done)
        handler(runtime->argument);
}

bool llvm_capture_all(Capture capture)
{
    bool is_complete = true;
    for (Runtime *runtime = runtimes; runtime < runtimes + runtime_count; runtime++) {
        const bool is_taken = runtime->handler && capture_runtime(runtime, capture);
        is_complete &= is_taken || !runtime->handler;
        if (is_taken && dump.has_opened)
            llvm_image_clear_counts(&runtime->last);
    }
    return is_complete;
}

void llvm_prepare_fork(void)
{
    for (Runtime *runtime = runtimes; runtime < runtimes + runtime_count; runtime++)
        if (runtime->handler && !runtime->last.written && !system_confined)
            call_handler(runtime, true);
}

void llvm_forget_parent(void)
{
    dump.runtime = NULL;
    for (const Runtime *runtime = runtimes; runtime < runtimes + runtime_count; runtime++)
        if (runtime->handler && llvm_image_is_mergeable(&runtime->last))
            llvm_image_clear_counts(&runtime->last);
}

// NULL if there is no room, or the handler is in no module.
static Runtime *add_runtime(Handler *handler, void *argument)
{
    Runtime *runtime = runtimes;
    while (runtime < runtimes + runtime_count && runtime->handler)
        runtime++;
    uintptr_t start = 0;
    uintptr_t end = 0;
    if (runtime == runtimes + MODULES_MAX || !modules_find_extent((uintptr_t)handler, &start, &end))
        return NULL;
    *runtime = (Runtime){handler, argument, {start, end}};
    runtime_count += runtime == runtimes + runtime_count;
    exposed.has_llvm_runtime = true;
    return runtime;
}

HOOK(int, __cxa_atexit, (Handler * handler, void *argument, void *module))
{
    Runtime *runtime = NULL;
    if (next_step == NEXT_SETS_HANDLER && setting()->variable && turn_take()) {
        next_step = NEXT_UNKNOWN;
        runtime = add_runtime(handler, argument);
        turn_give_back();
        process_is_instrumented();
    }
    return runtime ? NEXT(__cxa_atexit)(dump_at_exit, runtime, module)
                   : NEXT(__cxa_atexit)(handler, argument, module);
}
