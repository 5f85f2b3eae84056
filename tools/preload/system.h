// System calls, memory and strings for the library, out of reach of whatever replaces libc's.
//
// A dump makes only the calls that a compiler's runtime makes itself, since a seccomp filter may
// allow no other. Those marked "unless confined" are left out once the process, or one that it
// descends from, has set a filter that forbids any of them.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// Gives the result or -errno, and leaves errno alone.
#define SYSTEM_CALL(...) SYSTEM_CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYSTEM_CALL_PADDED(name, a, b, c, d, e, f, ...) \
    system_call(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

// Each page that a process touches costs it a fault. So the small variables all lie in one, which
// the loader has touched already. Then come those that every instrumented process uses, and the
// rest.
#define FOR_COUNTS __attribute__((section(".bss.counts")))
#define LARGE __attribute__((section(".bss.large")))

#pragma GCC visibility push(hidden)

extern bool system_confined, system_cannot_map;

long system_call(long number, long a, long b, long c, long d, long e, long f);

// These return 0, a descriptor or a length, or -errno.
int system_open(const char *path, int flags, mode_t mode);
int system_stat(int at, const char *path, struct stat *status, int flags);
int system_access(const char *path, int mode);
int system_lock(int fd, int command, struct flock *lock);
long system_read_at(int fd, void *bytes, size_t size, uint64_t offset);
int system_mkdir(const char *path, mode_t mode);
int system_readlink(const char *path, char target[PATH_MAX]); // unless confined
int system_getcwd(char path[PATH_MAX]);                       // unless confined

// The number of the inode of this process's PID namespace, or 0. Unless confined.
uint32_t system_pid_namespace(void);

// The clock that stamps files, in nanoseconds.
int64_t system_coarse_time(void);

// Sleeps, unless confined.
void system_pause(long nanoseconds);

// Of a file, or with `fd` -1 of zeros. NULL on failure.
void *system_map(int fd, size_t size);

// Zeros that last as long as the process. Call it only while the library starts.
void *system_keep(size_t size);

// Room that would be too much for a small stack. Start from {0}.
typedef struct {
    void *bytes; // NULL if there is no memory
    size_t size;
} Room;

Room room_take(size_t size);
void room_release(Room *room);

// Makes it at least `size` large, and keeps the first `used` bytes. False if there is no memory.
bool room_grow(Room *room, size_t used, size_t size);

#define auto_room __attribute__((cleanup(room_release))) Room

#pragma GCC visibility pop

static inline int64_t nanoseconds_of(struct timespec time)
{
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

enum { DECIMAL_SIZE = 11 };

// The result lies at the end of `digits`.
static inline char *decimal_text(char digits[static DECIMAL_SIZE], uint32_t number)
{
    char *at = digits + DECIMAL_SIZE - 1;
    *at = '\0';
    do
        *--at = (char)('0' + number % 10);
    while ((number /= 10));
    return at;
}

static inline bool starts_with(const char *text, const char *start)
{
    while (*start && *text == *start)
        text++, start++;
    return !*start;
}

// `text` may be NULL.
static inline bool ends_in(const char *text, const char *ending)
{
    const size_t length = text ? strlen(text) : 0;
    return text && length >= strlen(ending) && strcmp(text + length - strlen(ending), ending) == 0;
}

static inline const char *last_component(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
