#include "tools/preload/llvm_modules.h"

#include "tools/preload/llvm_continuous.h"
#include "tools/preload/llvm_counters.h"
#include "tools/preload/modules.h"
#include "tools/preload/packet.h"
#include "tools/preload/preload.h"
#include "tools/preload/process.h"

// The list only grows, so it can be searched without the turn.
LlvmModule *llvm_add_module(Module memory)
{
    static LlvmModule first LARGE;
    LlvmModule *module = exposed.llvm_modules;
    while (module && module->state != LLVM_GONE && module->next)
        module = module->next;
    if (!module)
        module = exposed.llvm_modules = &first;
    else if (module->state != LLVM_GONE)
        module = module->next = system_map(-1, sizeof *module); // All zero is LLVM_GONE.
    if (!module)
        return NULL;
    const size_t kept = offsetof(LlvmModule, state);
    memset((char *)module + kept, 0, offsetof(LlvmModule, path) + 1 - kept);
    module->image.memory = memory;
    module->state = LLVM_IN_MEMORY;
    return module;
}

void llvm_note_unloading(uintptr_t address)
{
    FOR_EACH_LLVM_MODULE (module)
        if (module->state == LLVM_IN_MEMORY && !module->handler &&
            module_holds(&module->image.memory, address))
            module->state = LLVM_GONE;
}

void llvm_set_path(LlvmModule *module, const char *path)
{
    stpcpy(module->path, strlen(path) < sizeof module->path ? path : "");
}

bool llvm_is_aimed_elsewhere(const char *path, const Aim *aim)
{
    const bool is_default_name = starts_with(path, "default") && !*strchrnul(path, '/');
    return aim->outside && !is_default_name;
}

// DIR is known to be free of symlinks, so a file right in it needs no search.
static bool find_place(const char *path, Aim *aim)
{
    const Setting *own = setting();
    if (own->home_length == own->directory_length &&
        last_component(path) == path + own->home_length + 1 && starts_with(path, own->directory)) {
        const char *place = path + own->home_length + 1;
        *aim = (Aim){place, .place_length = strlen(place)};
        return true;
    }
    names_begin_round();
    return *path && names_find(path, aim);
}

bool llvm_may_take_all(const char *path)
{
    Aim aim;
    return find_place(path, &aim) && !llvm_is_aimed_elsewhere(path, &aim) && post_engine_serves();
}

static bool pack_counts(const LlvmView *view, const Aim *aim, uint64_t key, Post *message)
{
    packet_begin();
    packet_begin_object(aim);
    packet_end_object(aim, key);
    return llvm_pack_counters(view) && packet_finish(message, 1, 0);
}

// The engine takes the layout from it, and tells the table of names once it has that.
static bool pack_image(const LlvmView *view, const Aim *aim, uint64_t key, Post *message)
{
    static Image image FOR_COUNTS;
    if (!llvm_write_image(view, &image))
        return false;
    message->record.kind = RECORD_MODULE;
    message->record.key = key;
    message->texts[TEXT_PATH] = aim->place;
    message->image = image_finish(&image, &message->record);
    message->is_urgent = true;
    return true;
}

// Counters that the front end has placed assume that every call returns, so a report shows the rest
// of each function on the stack as run. Those in the IR serve only the optimiser.
static Ending ending_of(const LlvmView *view, Capture capture)
{
    return capture.ending == ENDING_IN_CALLS && !view->is_for_pgo ? ENDING_INTERRUPTED
                                                                  : capture.ending;
}

static bool post_counts(const LlvmView *view, Aim *aim, Capture capture)
{
    SpoolHeader *spool = post_spool();
    if (!spool || !post_engine_serves())
        return false;
    bool is_packable = false;
    const size_t directory = (size_t)(last_component(aim->place) - aim->place);
    const uint64_t key =
        spool_mix(spool_name_key(aim->place, directory), llvm_layout_key(view, &is_packable)) | 1;
    SpoolName *name = aim->name = spool_name(spool, key, true);
    const uint32_t era = spool->modules_removed + 1;
    const bool is_first = !name || name->seen_in != era;

    const pid_t pid = memory_is_own() ? (pid_t)SYSTEM_CALL(getpid) : exposed.pid;
    Post message;
    process_describe(&message, pid);
    message.record.number = (capture.kind == CAPTURE_FLUSH ? RECORD_IS_FLUSH : 0) |
                            (memory_is_own() ? 0 : RECORD_FROM_TAKER);
    message.record.ending = ending_of(view, capture);
    message.record.linked = memory_is_own() ? modules_link_time() : exposed.started;
    process_set_label(&message, capture.label, aim->label);
    if (!(packet_engine_knows(aim, key) ? pack_counts(view, aim, key, &message)
                                        : pack_image(view, aim, is_packable ? key : 0, &message)) ||
        !post(&message))
        return false;
    if (!memory_is_own()) // The process is standing still, and must not wait for files.
        return true;
    // Only while this process lives can the engine see what it loaded by dlopen. And whoever lists
    // the directory after it must find the module's file.
    if (is_first)
        post_request(setting()->flags[FLAG_MOUNTED] ? REQUEST_DRAIN : REQUEST_WRITE_BELOW, NULL,
                     NULL);
    if (process_note_dump(pid))
        post_write_all();
    if (is_first && name)
        name->seen_in = era;
    return true;
}

// Only a run's own dump is worth having without a count, and only its first.
static bool has_nothing_to_add(const LlvmModule *module, const LlvmView *view, CaptureKind kind)
{
    return (kind != CAPTURE_DUMP || module->has_written_itself) && !llvm_image_has_counts(view);
}

LlvmOutcome llvm_hand_over(const LlvmModule *module, const LlvmImage *image, Capture capture)
{
    Aim aim;
    if (!find_place(module->path, &aim))
        return LLVM_LEFT_OUTSIDE;
    LlvmView view;
    if (!llvm_image_view(image, &view) ||
        !(has_nothing_to_add(module, &view, capture.kind) || post_counts(&view, &aim, capture)))
        return aim.outside ? LLVM_LEFT_OUTSIDE : LLVM_LEFT_IN_DIRECTORY;
    return llvm_is_aimed_elsewhere(module->path, &aim) ? LLVM_TAKEN_BUT_WANTED : LLVM_TAKEN;
}

void llvm_clear_counts(const LlvmImage *image)
{
    LlvmView view;
    if (llvm_image_view(image, &view))
        llvm_image_clear_counts(&view);
}

// The runtime of a module without functions writes nothing.
static bool counts_in_memory(const LlvmModule *module)
{
    return module->state == LLVM_IN_MEMORY && (module->image.written > 0 || !module->is_located);
}

static bool capture_module(LlvmModule *module, Capture capture)
{
    if (module->state == LLVM_IN_FILE)
        return llvm_capture_file(module, capture);
    if (!counts_in_memory(module))
        return module->state != LLVM_IN_OTHER_FILE || capture.kind != CAPTURE_FLUSH;
    if (llvm_hand_over(module, &module->image, capture) > LLVM_TAKEN_BUT_WANTED)
        return false;
    if (capture.kind != CAPTURE_DEATH)
        llvm_clear_counts(&module->image);
    return true;
}

bool llvm_capture_all(Capture capture)
{
    bool is_complete = true;
    FOR_EACH_LLVM_MODULE (module)
        is_complete &= capture_module(module, capture);
    return is_complete;
}

void llvm_prepare_fork(void)
{
    FOR_EACH_LLVM_MODULE (module)
        if (module->state == LLVM_IN_FILE)
            module->shares_file = true;
}

void llvm_forget_parent(void)
{
    FOR_EACH_LLVM_MODULE (module)
        if (counts_in_memory(module))
            llvm_clear_counts(&module->image);
}

// NULL on failure. A taker is short-lived, and frees nothing.
static LlvmModule *copy_module(const LlvmModule *theirs)
{
    LlvmModule *copy = system_map(-1, sizeof *copy);
    if (!copy || !memory_read((uintptr_t)theirs, copy, sizeof *copy))
        return NULL;
    copy->path[sizeof copy->path - 1] = '\0';
    return copy->state != LLVM_IN_MEMORY || memory_prepare_copy(&copy->image.memory) ? copy : NULL;
}

bool llvm_copy_modules(void)
{
    if (exposed.llvm_modules && !(exposed.llvm_modules = copy_module(exposed.llvm_modules)))
        return false;
    FOR_EACH_LLVM_MODULE (module)
        if (module->next && !(module->next = copy_module(module->next)))
            return false;
    return true;
}

bool llvm_has_unreadable_module(void)
{
    LlvmView view;
    FOR_EACH_LLVM_MODULE (module)
        if (module->state == LLVM_IN_OTHER_FILE ||
            (counts_in_memory(module) && !llvm_image_view(&module->image, &view)))
            return true;
    return false;
}
