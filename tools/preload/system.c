#include "tools/preload/system.h"

#include "tools/preload/symbols.h"

#include <sys/mman.h>

bool system_confined, system_cannot_map;

long system_call(long number, long a, long b, long c, long d, long e, long f)
{
    const int saved_errno = errno;
    long result = LIBC(syscall)(number, a, b, c, d, e, f);
    result = result == -1 ? -errno : result;
    errno = saved_errno;
    return result;
}

int system_open(const char *path, int flags, mode_t mode)
{
    return (int)SYSTEM_CALL(openat, AT_FDCWD, path, flags | O_CLOEXEC | O_LARGEFILE, mode);
}

int system_stat(int at, const char *path, struct stat *status, int flags)
{
#ifdef SYS_newfstatat
    return (int)SYSTEM_CALL(newfstatat, at, path, status, flags);
#else
    return (int)SYSTEM_CALL(fstatat64, at, path, status, flags);
#endif
}

// Where the kernel has the older call, that is the one that libc makes and filters allow.
int system_access(const char *path, int mode)
{
#ifdef SYS_access
    return (int)SYSTEM_CALL(access, path, mode);
#else
    return (int)SYSTEM_CALL(faccessat, AT_FDCWD, path, mode);
#endif
}

int system_lock(int fd, int command, struct flock *lock)
{
#ifdef SYS_fcntl64
    return (int)SYSTEM_CALL(fcntl64, fd, command, lock);
#else
    return (int)SYSTEM_CALL(fcntl, fd, command, lock);
#endif
}

// On a 32-bit machine only libc knows how the offset is passed. Its function may act on a thread's
// cancellation, so it is avoided elsewhere.
long system_read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
    if (sizeof(long) == sizeof offset)
        return SYSTEM_CALL(pread64, fd, bytes, size, offset);
    const int saved_errno = errno;
    const long result = LIBC(pread64)(fd, bytes, size, (off64_t)offset);
    const int error = errno;
    errno = saved_errno;
    return result < 0 ? -error : result;
}

int system_mkdir(const char *path, mode_t mode)
{
#ifdef SYS_mkdir
    return (int)SYSTEM_CALL(mkdir, path, mode);
#else
    return (int)SYSTEM_CALL(mkdirat, AT_FDCWD, path, mode);
#endif
}

int system_readlink(const char *path, char target[PATH_MAX])
{
    const long length =
        system_confined ? -EPERM : SYSTEM_CALL(readlinkat, AT_FDCWD, path, target, PATH_MAX - 1);
    target[length < 0 ? 0 : length] = '\0';
    return (int)length;
}

int system_getcwd(char path[PATH_MAX])
{
    const long size = system_confined ? -EPERM : SYSTEM_CALL(getcwd, path, PATH_MAX);
    if (size < 0)
        return (int)size;
    return path[0] == '/' ? (int)size - 1 : -ENOENT;
}

uint32_t system_pid_namespace(void)
{
    struct stat status;
    return !system_confined && system_stat(AT_FDCWD, "/proc/self/ns/pid", &status, 0) == 0
               ? (uint32_t)status.st_ino
               : 0;
}

int64_t system_coarse_time(void)
{
    struct timespec time = {0};
    LIBC(clock_gettime)(CLOCK_REALTIME_COARSE, &time);
    return nanoseconds_of(time);
}

void system_pause(long nanoseconds)
{
    if (!system_confined)
        SYSTEM_CALL(nanosleep, &((struct timespec){.tv_nsec = nanoseconds}));
}

void *system_map(int fd, size_t size)
{
    if (system_cannot_map)
        return NULL;
    const int saved_errno = errno;
    void *mapping = LIBC(mmap)(NULL, size, PROT_READ | PROT_WRITE,
                               fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    errno = saved_errno;
    return mapping == MAP_FAILED ? NULL : mapping;
}

void *system_keep(size_t size)
{
    static char spare[768]; // enough for most processes, which then map nothing
    static size_t used;
    if (size > sizeof spare - used)
        return system_map(-1, size);
    used += size;
    return spare + used - size;
}

Room room_take(size_t size)
{
    return (Room){system_map(-1, size), size};
}

void room_release(Room *room)
{
    if (room->bytes && !system_cannot_map)
        SYSTEM_CALL(munmap, room->bytes, room->size);
    *room = (Room){0};
}

bool room_grow(Room *room, size_t used, size_t size)
{
    enum { FIRST_SIZE = 1 << 20, GROWTH = 4 }; // Only the pages that are used cost anything.
    if (size <= room->size)
        return true;
    size_t larger = FIRST_SIZE;
    while (larger < size)
        larger *= GROWTH;
    const Room grown = room_take(larger);
    if (!grown.bytes)
        return false;
    memcpy(grown.bytes, room->bytes, used);
    room_release(room);
    *room = grown;
    return true;
}
