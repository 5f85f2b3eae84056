// In a taker: becomes the stopped process, as far as the library can tell, and hands its counts
// over.
#include "tools/preload/capture.h"
#include "tools/preload/entry.h"
#include "tools/preload/gcc_objects.h"
#include "tools/preload/llvm_modules.h"
#include "tools/preload/names.h"
#include "tools/preload/preload.h"
#include "tools/preload/process.h"

enum { VARIABLES_MAX = 1 << 14, TEXT_MAX = 2 * PATH_MAX, PIECE = 256 };

// A text that is too long is cut. A taker is short-lived, and frees nothing.
static char *copy_text(const char *text)
{
    char *copy = text ? system_map(-1, TEXT_MAX + 1) : NULL;
    for (size_t done = 0, piece; copy && done + PIECE <= TEXT_MAX; done += piece) {
        piece = PIECE - ((uintptr_t)text + done) % PIECE;
        if (!memory_read((uintptr_t)text + done, copy + done, piece) || strlen(copy) < done + piece)
            break;
    }
    return copy;
}

static char **copy_environment(char ***variable)
{
    char **theirs = NULL;
    char **copy = system_map(-1, (VARIABLES_MAX + 1) * sizeof *copy);
    memory_read((uintptr_t)variable, &theirs, sizeof theirs);
    for (size_t i = 0; copy && theirs && i < VARIABLES_MAX; i++)
        if (!memory_read((uintptr_t)&theirs[i], &copy[i], sizeof *copy) ||
            !(copy[i] = copy_text(copy[i])))
            break;
    return copy;
}

static bool copy_process(uintptr_t address, uint64_t run)
{
    static char **environment;
    if (!memory_read(address, &exposed, sizeof exposed) || exposed.run != run ||
        exposed.version != SPOOL_VERSION || exposed.module_count > MODULES_MAX ||
        !llvm_copy_modules())
        return false;
    environment = copy_environment(exposed.environment);
    exposed.environment = &environment;
    FOR_EACH_MODULE (module)
        if (!memory_prepare_copy(module))
            return false;
    the_setting.started = true;
    setting_adopt(copy_text(exposed.variable));
    the_setting.label = copy_text(exposed.label);
    the_setting.command = copy_text(exposed.command);
    return environment && the_setting.variable;
}

static bool has_unreadable_module(void)
{
    FOR_EACH_MODULE (module)
        if (!module->is_unloading && (!gcc_root(module) || exposed.gcc_has_dumped))
            return true;
    return llvm_has_unreadable_module();
}

HOOK(TakerResult, gcdafs_library_take, (const TakerJob *job))
{
    memory_use_other(job->memory);
    if (!copy_process(job->address, job->run))
        return TAKER_GONE;
    if (exposed.turn || (exposed.interruptions && !job->takes_inexact))
        return TAKER_BUSY;
    const bool is_exact = job->is_in_calls && !exposed.interruptions;
    process_stand_in(job->program);
    names_prepare();
    const Ending exact = job->is_before_kill ? ENDING_IN_CALLS : ENDING_DUMPED;
    const bool is_complete =
        capture_all((Capture){job->is_before_kill ? CAPTURE_LEAVE : CAPTURE_FLUSH,
                              is_exact ? exact : ENDING_INTERRUPTED, job->label});
    if (job->is_before_kill)
        process_note_last_capture(is_complete);
    return is_complete ? TAKER_TAKEN : has_unreadable_module() ? TAKER_NOT_READABLE : TAKER_FAILED;
}
