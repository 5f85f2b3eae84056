// The calls that name a file. All but the runtime's dumps go on unchanged.
#include "tools/preload/dumps.h"
#include "tools/preload/place.h"
#include "tools/preload/runtime.h"
#include "tools/preload/write_out.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>

typedef int Open(const char *path, int flags, ...);

static void before_using(const char *path)
{
    if (has_extension(path, ".gcda"))
        write_out_all();
}

// With -fprofile-use=DIR, GCC asks for /b/../o/x.gcda as DIR/#b#^#o#x.gcda.
static void unmangle(const char *name, char path[PATH_MAX])
{
    for (const char *at = name; *at; at++) {
        if (*at == '^' && at[1] == '#' && at[-1] == '#')
            path = stpcpy(path, "..");
        else
            *path++ = (char)(*at == '#' ? '/' : *at);
    }
    *path = '\0';
}

// A reader that misses a profile gets it from where the library put it.
__attribute__((noinline)) static int open_moved(Open *next, const char *path, int flags)
{
    PlaceCache cache = {0};
    char place[PATH_MAX];
    char other[PATH_MAX];
    bool found = place_of(path, &cache, place);
    if (found && place[0] == '#' && strlen(place) < PATH_MAX / 2) {
        unmangle(place, other);
        found = place_of(other, &cache, place);
    }
    const int fd = found && path_of_place(place, other) ? next(other, flags) : -1;
    if (fd < 0)
        errno = ENOENT;
    return fd;
}

static int open_file(Open *next, const char *path, int flags, mode_t mode, const void *caller)
{
    if (!setting()->directory)
        return next(path, flags, mode);
    const int saved_errno = errno;
    if (runtime_is_opening(path, flags, caller)) {
        const int fd = dump_open(path, flags);
        errno = saved_errno;
        return fd >= 0 ? fd : next(path, flags, mode);
    }
    if ((flags & O_TRUNC) && has_extension(path, ".gcno"))
        take_in_dumps();
    before_using(path);
    const int fd = next(path, flags, mode);
    if (fd >= 0 || errno != ENOENT || (flags & (O_ACCMODE | O_CREAT)) != O_RDONLY ||
        !has_extension(path, ".gcda"))
        return fd;
    return open_moved(next, path, flags);
}

static mode_t mode_argument(int flags, va_list rest)
{
    return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
}

#define HOOK_OPEN(name)                                                                         \
    HOOK(int, name, (const char *path, int flags, ...))                                         \
    {                                                                                           \
        va_list rest;                                                                           \
        va_start(rest, flags);                                                                  \
        const mode_t mode = mode_argument(flags, rest);                                         \
        va_end(rest);                                                                           \
        return open_file(setting()->next.name, path, flags, mode, __builtin_return_address(0)); \
    }
HOOK_OPEN(open)
HOOK_OPEN(open64)

#define HOOK_OPENAT(name)                                       \
    HOOK(int, name, (int at, const char *path, int flags, ...)) \
    {                                                           \
        va_list rest;                                           \
        va_start(rest, flags);                                  \
        const mode_t mode = mode_argument(flags, rest);         \
        va_end(rest);                                           \
        before_using(path);                                     \
        return setting()->next.name(at, path, flags, mode);     \
    }
HOOK_OPENAT(openat)
HOOK_OPENAT(openat64)

#define HOOK_PATH_CALL(Result, name, parameters, arguments) \
    HOOK(Result, name, parameters)                          \
    {                                                       \
        before_using(path);                                 \
        return setting()->next.name arguments;              \
    }
EACH_PATH_CALL(HOOK_PATH_CALL)

HOOK(DIR *, opendir, (const char *path))
{
    write_out_directory(path);
    return setting()->next.opendir(path);
}

HOOK(DIR *, fdopendir, (int fd))
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    write_out_directory(path);
    return setting()->next.fdopendir(fd);
}
