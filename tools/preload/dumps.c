#include "tools/preload/dumps.h"

#include "tools/preload/place.h"
#include "tools/preload/runtime.h"
#include "tools/preload/slot.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>

enum { DUMP_FD = INT_MAX, STAMP_OFFSET = 8, PATIENCE_MS = 10000, SMALL_PAGE = 4096 };

// A forked child finds this all zero, and so starts a run of its own.
typedef struct {
    _Alignas(SMALL_PAGE) Slot slot;
    _Atomic uintptr_t owner; // the thread between open and fclose; guards all the rest
    SpoolRecord writer;
    char command[NAME_MAX + 1];
    bool from_clang, failed, mount_only;
    unsigned long long loads; // how many files had been loaded when `writer.linked` was found
    PlaceCache places;
} Process;

static Process process;

// Stands for every dump in turn. It reads as empty, and stdio answers what is not hooked.
static FILE *stream;

static void forget_parent(void)
{
    memset(&process, 0, sizeof process);
}

// Either way to clear it can be missing: the advice in some sandboxes, the handler in _Fork.
static void prepare_for_forks(void)
{
    static atomic_bool prepared;
    if (prepared || atomic_exchange(&prepared, true))
        return;
    if (getpagesize() == SMALL_PAGE)
        madvise(&process, sizeof process, MADV_WIPEONFORK);
    pthread_atfork(NULL, NULL, forget_parent);
}

// Fails in a signal handler that interrupted a dump, and if another thread never finishes its own.
static bool take_turn(Process *own)
{
    const uintptr_t self = (uintptr_t)pthread_self();
    for (int waited = 0; waited < PATIENCE_MS && own->owner != self; waited++) {
        if (atomic_compare_exchange_strong(&own->owner, &(uintptr_t){0}, self))
            return true;
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    return false;
}

static void identify(Process *own, pid_t pid)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    const uint64_t moment = (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
    own->writer = (SpoolRecord){.session = setting()->session,
                                .run = (moment ^ (uint64_t)pid << 42) | 1,
                                .pid = (uint32_t)pid,
                                .uid = geteuid(),
                                .gid = getegid(),
                                .starts_run = 1};
    own->loads = 0;
    strncpy(own->command, program_invocation_short_name, sizeof own->command - 1);
}

static int note_loaded_file(struct dl_phdr_info *file, size_t size, void *context)
{
    (void)size;
    Process *own = context;
    const bool is_program = !file->dlpi_name[0];
    if (is_program && file->dlpi_adds == own->loads)
        return 1;
    own->loads = file->dlpi_adds;
    struct stat status;
    if (stat(is_program ? "/proc/self/exe" : file->dlpi_name, &status) == 0) {
        const int64_t time = status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
        own->writer.linked = time > own->writer.linked ? time : own->writer.linked;
    }
    return 0;
}

// Only where the stamp cannot tell an old program from a rebuilt one is this worth its cost.
static int64_t link_time(Process *own)
{
    const uint8_t *stamp = slot_image(&own->slot) + STAMP_OFFSET;
    if (own->from_clang || (stamp + 4 <= own->slot.at && memcmp(stamp, "\xff\xff\xff\xff", 4) == 0))
        dl_iterate_phdr(note_loaded_file, own);
    return own->writer.linked;
}

// After one failure nothing more is taken, so that the engine sees a dump cut short.
static ssize_t append(void *cookie, const char *bytes, size_t size)
{
    (void)cookie;
    Process *own = &process;
    const int saved_errno = errno;
    if (!own->slot.at || own->failed || !slot_append(&own->slot, bytes, size)) {
        own->failed = true;
        own->slot.end = own->slot.at;
        errno = ENOSPC;
        return 0;
    }
    errno = saved_errno;
    return (ssize_t)size;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the type is stdio's
static ssize_t read_nothing(void *cookie, char *bytes, size_t size)
{
    (void)cookie, (void)bytes, (void)size;
    return 0;
}

// Runtimes seek only to where they are.
static int seek_nowhere(void *cookie, off64_t *offset, int whence)
{
    (void)cookie;
    const off64_t size = process.slot.at ? (off64_t)slot_image_size(&process.slot) : 0;
    *offset += whence == SEEK_SET ? 0 : size;
    return *offset == size ? 0 : -1;
}

static bool prepare_stream(void)
{
    if (!stream) {
        stream =
            fopencookie(NULL, "r+", (cookie_io_functions_t){read_nothing, append, seek_nowhere});
        if (!stream)
            return false;
        setvbuf(stream, NULL, _IONBF, 0);
    }
    clearerr(stream);
    return true;
}

static bool directory_is_mount(void)
{
    struct statfs filesystem;
    struct stat store;
    char path[PATH_MAX];
    return statfs(setting()->directory, &filesystem) == 0 &&
           filesystem.f_type == FUSE_SUPER_MAGIC && path_of_place(".gcdafs", path) &&
           lstat(path, &store) == 0 && S_ISLNK(store.st_mode);
}

// For those who may write to a mount but not to its spool.
static int open_in_mount(const char *place)
{
    char path[PATH_MAX];
    if (!path_of_place(place, path))
        return -1;
    const int fd = setting()->next.open64(path, O_RDWR | O_CREAT, 0666);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    for (char *slash = path + setting()->directory_length; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    return setting()->next.open64(path, O_RDWR | O_CREAT, 0666);
}

static int begin(Process *own, const char *path, bool from_clang)
{
    char place[PATH_MAX];
    if (!place_of(path, &own->places, place))
        return -1;
    const pid_t pid = runtime_last_pid();
    if (!own->writer.run || (!from_clang && own->writer.pid != (uint32_t)pid)) // after vfork
        identify(own, getpid());
    if (!own->mount_only && prepare_stream() &&
        slot_begin(&own->slot, own->writer, own->command, place)) {
        own->writer.starts_run = 0;
        own->from_clang = from_clang;
        own->failed = false;
        runtime_set_dumping((pid_t)own->writer.pid);
        return DUMP_FD;
    }
    const int fd = own->mount_only || directory_is_mount() ? open_in_mount(place) : -1;
    own->mount_only = fd >= 0;
    return fd;
}

int dump_open(const char *path, int flags)
{
    Process *own = &process;
    prepare_for_forks();
    if (!take_turn(own))
        return -1;
    const int fd = begin(own, path, !(flags & O_CREAT));
    if (fd != DUMP_FD)
        own->owner = 0;
    return fd;
}

static bool is_dump(int fd)
{
    return fd == DUMP_FD && process.owner == (uintptr_t)pthread_self();
}

#define HOOK_FCNTL(name)                                                      \
    HOOK(int, name, (int fd, int command, ...))                               \
    {                                                                         \
        va_list rest;                                                         \
        va_start(rest, command);                                              \
        void *argument = va_arg(rest, void *);                                \
        va_end(rest);                                                         \
        return is_dump(fd) ? 0 : setting()->next.name(fd, command, argument); \
    }
HOOK_FCNTL(fcntl)
HOOK_FCNTL(fcntl64)

HOOK(FILE *, fdopen, (int fd, const char *mode))
{
    return is_dump(fd) ? stream : setting()->next.fdopen(fd, mode);
}

__attribute__((noinline)) static size_t write_slowly(const void *bytes, size_t size, size_t count,
                                                     FILE *file)
{
    if (file != stream)
        return setting()->next.fwrite(bytes, size, count, file);
    return append(NULL, bytes, size * count) ? count : 0;
}

// From GCC 12 on, this is called for every word of a dump. It fits one cache line.
__attribute__((aligned(64)))
HOOK(size_t, fwrite, (const void *bytes, size_t size, size_t count, FILE *file))
{
    if (file != stream || size * count != sizeof(uint32_t))
        return write_slowly(bytes, size, count, file);
    Slot *slot = &process.slot;
    uint8_t *at = slot->at;
    if ((uintptr_t)at + sizeof(uint32_t) > (uintptr_t)slot->end)
        return write_slowly(bytes, size, count, file);
    memcpy(at, bytes, sizeof(uint32_t));
    slot->at = at + sizeof(uint32_t);
    return count;
}

HOOK(int, fclose, (FILE * file))
{
    if (file != stream)
        return setting()->next.fclose(file);
    Process *own = &process;
    const int saved_errno = errno;
    const bool failed = own->failed || !own->slot.at;
    if (own->slot.at)
        slot_commit(&own->slot, link_time(own));
    runtime_set_dumping(0);
    atomic_store_explicit(&own->owner, 0, memory_order_release);
    errno = saved_errno;
    return failed ? EOF : 0;
}
