#include "tools/preload/llvm_continuous.h"

#include "fs/base/running_file.h"
#include "tools/preload/ends.h"
#include "tools/preload/preload.h"
#include "tools/preload/process.h"

#define ENDING ".profraw"

enum { ID_DIGITS = 16, NAME_SIZE = sizeof RUNNING_START + ID_DIGITS + sizeof ENDING };

// The process's id alone would repeat after an exec, and in another namespace.
static void name_own_file(char name[static NAME_SIZE])
{
    struct timespec time = {0};
    LIBC(clock_gettime)(CLOCK_REALTIME, &time);
    uint64_t id = spool_mix(spool_mix((uintptr_t)&time, (uint64_t)SYSTEM_CALL(getpid)),
                            (uint64_t)nanoseconds_of(time));
    char *at = stpcpy(name, RUNNING_START);
    for (int digit = 0; digit < ID_DIGITS; digit++, id >>= 4)
        *at++ = "0123456789abcdef"[id & 15];
    stpcpy(at, ENDING);
}

// The result lasts until the next call.
static const char *owner_path(const LlvmModule *module)
{
    static char path[PATH_MAX + sizeof RUNNING_OWNER] LARGE;
    stpcpy(stpcpy(path, module->path), RUNNING_OWNER);
    return path;
}

static void write_owner(const LlvmModule *module)
{
    static RunningOwner owner LARGE;
    owner.session = setting()->session;
    owner.is_first = module == exposed.llvm_modules;
    system_readlink("/proc/self/exe", owner.program);
    stpcpy(owner.label, setting()->label ? setting()->label : "");
    const int fd = system_open(owner_path(module), O_WRONLY | O_CREAT | O_EXCL, 0666);
    if (fd < 0)
        return;
    SYSTEM_CALL(write, fd, &owner, offsetof(RunningOwner, label) + strlen(owner.label));
    SYSTEM_CALL(close, fd);
}

// For a module whose path is where the runtime aims, and lies in DIR or is to be moved there.
static int open_own_file(LlvmModule *module)
{
    char *name = module->path + (last_component(module->path) - module->path);
    const size_t home_length = setting()->home_length;
    Aim aim;
    if (name + NAME_SIZE > module->path + sizeof module->path)
        return -1;
    name_own_file(name);
    const int fd = names_find(module->path, &aim) ? names_open_in_mount() : -1;
    if (fd < 0)
        return -1;
    stpcpy(stpcpy(mempcpy(module->path, setting()->directory, home_length), "/"), aim.place);
    module->state = LLVM_IN_FILE;
    write_owner(module);
    return fd;
}

// A mount sees for itself who writes a file, and when that process has let go of it.
int llvm_open_continuous(LlvmModule *module, const char *path)
{
    if (!turn_take())
        return -1;
    module->state = LLVM_IN_OTHER_FILE;
    Aim aim;
    names_begin_round();
    const bool has_place = names_find(path, &aim) && !llvm_is_aimed_elsewhere(path, &aim);
    const bool stays_outside = has_place && aim.outside;
    int fd = -1;
    if (has_place && !setting()->flags[FLAG_MOUNTED] && post_engine_serves()) {
        llvm_set_path(module, path);
        fd = open_own_file(module);
    }
    turn_give_back();
    process_is_instrumented();
    if (fd < 0 && (!has_place || stays_outside))
        process_note_plain_dump();
    return fd;
}

// Two processes that share the file may flush at once.
static bool take_file(const LlvmModule *module, Capture capture)
{
    const int fd = system_open(module->path, O_RDWR, 0);
    if (fd < 0)
        return false;
    struct stat status = {0};
    system_lock(fd, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK});
    system_stat(fd, "", &status, AT_EMPTY_PATH);
    auto_room file = {system_map(fd, (size_t)status.st_size), (size_t)status.st_size};
    const LlvmImage image = file.bytes ? llvm_image_of_file(file) : (LlvmImage){0};
    const bool is_taken = llvm_hand_over(module, &image, capture) == LLVM_TAKEN;
    if (is_taken && capture.kind == CAPTURE_FLUSH)
        llvm_clear_counts(&image);
    post_unlock(fd);
    return is_taken;
}

// The file would show these counts without gcdafs, however the process ends.
bool llvm_capture_file(LlvmModule *module, Capture capture)
{
    capture.ending = ENDING_DUMPED;
    if (capture.kind == CAPTURE_FLUSH)
        return take_file(module, capture);
    if (capture.kind == CAPTURE_LEAVE || module->shares_file || system_confined ||
        !take_file(module, capture))
        return true;
    SYSTEM_CALL(unlinkat, AT_FDCWD, module->path, 0);
    SYSTEM_CALL(unlinkat, AT_FDCWD, owner_path(module), 0);
    module->state = LLVM_GONE;
    return true;
}

void llvm_hand_over_files(void)
{
    FOR_EACH_LLVM_MODULE (module) {
        if (module->state == LLVM_IN_FILE && SYSTEM_CALL(getpid) == exposed.pid &&
            ends_begin_capture()) {
            llvm_capture_file(module, (Capture){CAPTURE_DUMP});
            ends_finish_capture();
        }
    }
}

bool llvm_counts_only_in_files(void)
{
    FOR_EACH_LLVM_MODULE (module)
        if (module->state == LLVM_IN_MEMORY)
            return false;
    return exposed.llvm_modules && !exposed.module_count;
}
