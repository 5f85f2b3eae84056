#include "tools/preload/capture.h"

#include "tools/preload/clang.h"
#include "tools/preload/gcc_counters.h"
#include "tools/preload/gcc_places.h"
#include "tools/preload/llvm_modules.h"
#include "tools/preload/modules.h"
#include "tools/preload/packet.h"
#include "tools/preload/pages.h"
#include "tools/preload/preload.h"
#include "tools/preload/process.h"
#include "tools/preload/threads.h"

// How long a process that is ending waits for its other threads to enter system calls.
// They go on meanwhile, so it must be short: the pauses double, and come to 32 ms.
enum { FIRST_PAUSE_NS = 125000, LAST_PAUSE_NS = 16000000 };

enum { DESTRUCTOR_SIZE_MAX = 128 };

// One module on its way to the engine.
typedef struct {
    Module *module;
    Capture *capture; // Its ending may change, and then holds for the later modules too.
    uintptr_t first_object;
    pid_t pid;
    Places places;
    uint64_t largest_arc;
} Job;

static bool pack_counters(Job *job)
{
    CounterWalk walk = {.clears = job->capture->kind == CAPTURE_FLUSH && memory_is_own()};
    pages_look(job->module);
    for (GccObject object = {.next = job->first_object}; object.next;)
        if (!gcc_read_object(job->module, object.next, &object) ||
            !gcc_pack_counters(job->module, &object, &walk))
            return false;
    job->largest_arc = walk.largest_arc;
    return true;
}

// Counters agree with each other only if no thread ran while they were read.
static bool pack_exact_counters(Job *job)
{
    if (job->capture->ending != ENDING_IN_CALLS || !memory_is_own())
        return pack_counters(job);
    const size_t start = packet_size();
    for (long pause = FIRST_PAUSE_NS; pause <= LAST_PAUSE_NS; pause *= 2) {
        const uint64_t threads = threads_asleep();
        if (threads && !pack_counters(job))
            return false;
        if (threads && threads == threads_asleep() && !exposed.interruptions)
            return true;
        packet_rewind(start);
        system_pause(pause);
    }
    job->capture->ending = ENDING_INTERRUPTED;
    return pack_counters(job);
}

static bool is_for_pgo(const Job *job)
{
    GccObject first;
    return gcc_read_object(job->module, job->first_object, &first) &&
           (first.kinds >> GCC_KIND_TIME & 1);
}

// To the runtime, only a process's first dump is a run and adds to sum_max. For PGO each flush must
// be one: GCC ignores a profile without runs, and takes the threshold for hot code from sum_max.
static bool is_run_of_its_own(const Job *job)
{
    return job->capture->kind == CAPTURE_FLUSH && is_for_pgo(job);
}

static bool post_counts(const Job *job, const GccRoot *root)
{
    const bool is_run = !(root->flags & ROOT_RUN_COUNTED) || is_run_of_its_own(job);
    Post message;
    process_describe(&message, job->pid);
    process_set_label(&message, job->capture->label, job->places.label);
    message.record.ending = job->capture->ending;
    message.record.number |= (job->capture->kind == CAPTURE_FLUSH ? RECORD_IS_FLUSH : 0) |
                             (memory_is_own() ? 0 : RECORD_FROM_TAKER);
    if (job->places.has_fixed_stamp)
        message.record.linked = memory_is_own() ? modules_link_time() : exposed.started;
    if (!packet_finish(&message, is_run, is_run ? job->largest_arc : 0))
        return false;
    // The engine reads the names of a new build from its file, which may be removed right after.
    const bool is_new = packet_has_new_object() && memory_is_own();
    if (is_new && *job->module->name && strlen(job->module->name) < SPOOL_TEXT_MAX)
        message.texts[TEXT_PATH] = job->module->name;
    if (!post(&message))
        return false;
    if (is_new && job->capture->kind == CAPTURE_DUMP && !process_ends_command() && is_for_pgo(job))
        post_request(REQUEST_DRAIN, NULL, NULL);
    return true;
}

// A child that goes straight on to exec or _exit is no run of its own.
static bool has_nothing_to_add(Module *module, CaptureKind kind)
{
    return (kind == CAPTURE_LEAVE || kind == CAPTURE_DEATH) &&
           (process_was_forked() || (gcc_root(module)->flags & ROOT_RUN_COUNTED)) &&
           !gcc_has_counts(module);
}

// For a module with a root.
static bool capture_module(Module *module, Capture *capture)
{
    const GccRoot *root = gcc_root(module);
    if ((root->flags & ROOT_DUMPED) || has_nothing_to_add(module, capture->kind))
        return true;
    Job job = {module, capture, root->first_object,
               memory_is_own() ? (pid_t)SYSTEM_CALL(getpid) : exposed.pid};
    if (exposed.gcc_has_dumped || !post_engine_serves() ||
        !gcc_pack_places(module, job.pid, &job.places) || !pack_exact_counters(&job) ||
        !post_counts(&job, root))
        return false;
    const bool goes_on = capture->kind == CAPTURE_FLUSH || capture->kind == CAPTURE_LEAVE;
    gcc_set_root_flags(module, (is_run_of_its_own(&job) ? 0 : ROOT_RUN_COUNTED) |
                                   (goes_on ? 0 : ROOT_DUMPED));
    if (capture->kind == CAPTURE_LEAVE || (goes_on && !memory_is_own()))
        gcc_clear_counters(module);
    if (job.places.has_alias)
        gcc_write_files_with_aliases(module, job.pid);
    if (memory_is_own() && process_note_dump(job.pid))
        post_write_all();
    return true;
}

// Nothing tells whether such a runtime has reset its counters since it dumped. At the end of a
// process, the likely case is `__gcov_dump(); _exit(0);`.
static bool has_dumped_for_good(CaptureKind kind)
{
    return kind != CAPTURE_FLUSH && (exposed.clang_has_dumped || exposed.gcc_has_dumped);
}

// Only GCC's counters can be looked at.
static bool may_have_counts(void)
{
    FOR_EACH_MODULE (module)
        if (!module->is_unloading && (!gcc_root(module) || gcc_has_counts(module)))
            return true;
    return exposed.llvm_modules;
}

bool capture_all(Capture capture)
{
    if (capture.kind == CAPTURE_FLUSH && !may_have_counts()) // It would only make an empty label.
        return true;
    bool is_complete = true;
    FOR_EACH_MODULE (module)
        if (!module->is_unloading && gcc_root(module))
            is_complete &= capture_module(module, &capture);
    is_complete &= llvm_capture_all(capture);
    // These come last, since their runtime may hang in a process that has crashed.
    FOR_EACH_MODULE (module)
        if (!module->is_unloading && !gcc_root(module) && !has_dumped_for_good(capture.kind))
            is_complete &= memory_is_own() && clang_capture(module, capture);
    return is_complete;
}

static bool starts_dump_at(Module *module, const char *path, pid_t pid, GccObject *first)
{
    const GccRoot *root = gcc_root(module);
    const char *own =
        root && !(root->flags & ROOT_DUMPED) && gcc_read_object(module, root->first_object, first)
            ? gcc_path(module, first, pid)
            : NULL;
    return own && strcmp(own, path) == 0;
}

// One runtime may dump for all modules, so only the path tells whose turn it is.
bool capture_in_place_of_dump(const char *path)
{
    if (exposed.gcc_has_dumped)
        return false;
    const pid_t pid = (pid_t)SYSTEM_CALL(getpid);
    Module *found = NULL;
    GccObject first;
    gcc_begin_paths(*exposed.environment);
    FOR_EACH_MODULE (module) {
        GccObject object;
        if (!starts_dump_at(module, path, pid, &object))
            continue;
        if (found)
            return false;
        found = module;
        first = object;
    }
    if (!found || !capture_module(found, &(Capture){CAPTURE_DUMP}))
        return false;
    gcc_cut_dump_short(&first);
    return true;
}

// Destructors run from the last to the first, and each object has put one at the very start. If no
// other lies between those and the caller, no code of the program runs before the dump.
static bool dumps_next(Module *module, const GccRoot *root, uintptr_t caller)
{
    size_t objects = 0;
    for (GccObject object = {.next = root->first_object};
         gcc_read_object(module, object.next, &object);)
        objects++;
    return objects < module->destructor_count &&
           caller - ((const uintptr_t *)module->destructors)[objects] < DESTRUCTOR_SIZE_MAX;
}

void capture_at_unloading(Module *module, uintptr_t caller)
{
    const GccRoot *root = gcc_root(module);
    if (!root && !*module->name)
        clang_prepare_exit();
    if (root && dumps_next(module, root, caller))
        capture_module(module, &(Capture){CAPTURE_DUMP});
}

void capture_forget_parent(void)
{
    llvm_forget_parent();
    FOR_EACH_MODULE (module) {
        if (module->is_unloading)
            continue;
        if (gcc_root(module))
            gcc_clear_counters(module);
        else
            clang_forget_parent(module);
    }
}
