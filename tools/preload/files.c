// The calls that name a file. All but the runtime's dumps go on unchanged.
#include "tools/preload/dumps.h"
#include "tools/preload/llvm.h"
#include "tools/preload/preload.h"
#include "tools/preload/runtime.h"
#include "tools/preload/store.h"
#include "tools/preload/watch.h"

#include <stdarg.h>
#include <stdio.h>

static bool is_for_writing(int flags)
{
    return (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC);
}

static bool is_missing_or_empty(int fd)
{
    struct stat status;
    return fd < 0 ? errno == ENOENT
                  : system_stat(fd, "", &status, AT_EMPTY_PATH) == 0 && status.st_size == 0;
}

// A compiler or gcov that misses a profile gets it from where the library put it.
__attribute__((noinline)) static int open_moved(const char *path, int flags, int fd)
{
    auto_room moved = room_take(PATH_MAX);
    if (!moved.bytes || !watch_find_moved(AT_FDCWD, path, moved.bytes)) {
        watch_use(path, false);
        return fd;
    }
    watch_file(AT_FDCWD, moved.bytes, false);
    const int other = (int)SYSTEM_CALL(openat, AT_FDCWD, moved.bytes, flags);
    watch_use(other >= 0 ? moved.bytes : path, other >= 0);
    if (other >= 0 && fd >= 0)
        SYSTEM_CALL(close, fd);
    return other >= 0 ? other : fd;
}

typedef int Open(const char *path, int flags, ...);

static int open_file(Open *next, const char *path, int flags, mode_t mode, const void *caller)
{
    if (!setting()->variable)
        return next(path, flags, mode);
    int given = -1;
    if (llvm_takes_open(path, flags, &given))
        return given;
    if (runtime_is_opening(path, flags, caller)) {
        const int saved_errno = errno;
        const int fd = dump_open(path, flags, caller);
        errno = saved_errno;
        if (fd >= 0)
            return fd;
    }
    watch_file(AT_FDCWD, path, is_for_writing(flags));
    const int fd = next(path, flags, mode);
    store_note_open(AT_FDCWD, path, fd);
    if ((flags & (O_ACCMODE | O_CREAT)) != O_RDONLY || !has_extension(path, ".gcda"))
        return fd;
    if (is_missing_or_empty(fd))
        return open_moved(path, flags, fd);
    watch_use(path, true);
    return fd;
}

static mode_t mode_argument(int flags, va_list rest)
{
    return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
}

#define HOOK_OPEN(name)                                                               \
    HOOK(int, name, (const char *path, int flags, ...))                               \
    {                                                                                 \
        va_list rest;                                                                 \
        va_start(rest, flags);                                                        \
        const mode_t mode = mode_argument(flags, rest);                               \
        va_end(rest);                                                                 \
        return open_file(NEXT(name), path, flags, mode, __builtin_return_address(0)); \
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
        watch_file(at, path, is_for_writing(flags));            \
        const int fd = NEXT(name)(at, path, flags, mode);       \
        store_note_open(at, path, fd);                          \
        return fd;                                              \
    }
HOOK_OPENAT(openat)
HOOK_OPENAT(openat64)

// What _FORTIFY_SOURCE makes of an open without a mode.
#define HOOK_CHECKED_OPEN(name, at, parameters, arguments) \
    HOOK(int, name, parameters)                            \
    {                                                      \
        watch_file(at, path, is_for_writing(flags));       \
        const int fd = PASS_ON(name, arguments);           \
        store_note_open(at, path, fd);                     \
        return fd;                                         \
    }
HOOK_CHECKED_OPEN(__open_2, AT_FDCWD, (const char *path, int flags), (path, flags))
HOOK_CHECKED_OPEN(__open64_2, AT_FDCWD, (const char *path, int flags), (path, flags))
HOOK_CHECKED_OPEN(__openat_2, at, (int at, const char *path, int flags), (at, path, flags))
HOOK_CHECKED_OPEN(__openat64_2, at, (int at, const char *path, int flags), (at, path, flags))

#define HOOK_FILE_CALL(Result, name, at, changes, parameters, arguments) \
    HOOK(Result, name, parameters)                                       \
    {                                                                    \
        watch_file(at, path, changes);                                   \
        return PASS_ON(name, arguments);                                 \
    }

// NAME and NAME64.
#define HOOK_FILE_CALLS(Result, name, ...)    \
    HOOK_FILE_CALL(Result, name, __VA_ARGS__) \
    HOOK_FILE_CALL(Result, name##64, __VA_ARGS__)

#define WRITES(mode) ((mode) && *(mode) != 'r')

typedef FILE *OpenStream(const char *path, const char *mode);

// LLVM's runtime would leave an empty file for each process.
static FILE *open_stream(OpenStream *next, const char *path, const char *mode, const void *caller)
{
    FILE *given = llvm_open_stream(path, mode);
    if (given)
        return given;
    if (llvm_is_emptying(path, mode, caller) && system_access(path, F_OK) == -ENOENT)
        return next("/dev/null", mode);
    watch_file(AT_FDCWD, path, WRITES(mode));
    return next(path, mode);
}

#define HOOK_FOPEN(name)                                                         \
    HOOK(FILE *, name, (const char *path, const char *mode))                     \
    {                                                                            \
        return open_stream(NEXT(name), path, mode, __builtin_return_address(0)); \
    }
HOOK_FOPEN(fopen)
HOOK_FOPEN(fopen64)

// clang-format off
HOOK_FILE_CALLS(FILE *, freopen, AT_FDCWD, WRITES(mode), (const char *path, const char *mode, FILE *file), (path, mode, file))
HOOK_FILE_CALLS(int, creat, AT_FDCWD, true, (const char *path, mode_t mode), (path, mode))
HOOK_FILE_CALLS(int, stat, AT_FDCWD, false, (const char *path, void *status), (path, status))
HOOK_FILE_CALLS(int, lstat, AT_FDCWD, false, (const char *path, void *status), (path, status))
HOOK_FILE_CALLS(int, fstatat, at, false, (int at, const char *path, void *status, int flags), (at, path, status, flags))
HOOK_FILE_CALLS(int, __xstat, AT_FDCWD, false, (int version, const char *path, void *status), (version, path, status))
HOOK_FILE_CALLS(int, __lxstat, AT_FDCWD, false, (int version, const char *path, void *status), (version, path, status))
HOOK_FILE_CALLS(int, __fxstatat, at, false, (int version, int at, const char *path, void *status, int flags), (version, at, path, status, flags))
HOOK_FILE_CALL(int, statx, at, false, (int at, const char *path, int flags, unsigned mask, void *status), (at, path, flags, mask, status))
HOOK_FILE_CALL(int, access, AT_FDCWD, false, (const char *path, int mode), (path, mode))
HOOK_FILE_CALL(int, eaccess, AT_FDCWD, false, (const char *path, int mode), (path, mode))
HOOK_FILE_CALL(int, euidaccess, AT_FDCWD, false, (const char *path, int mode), (path, mode))
HOOK_FILE_CALL(int, faccessat, at, false, (int at, const char *path, int mode, int flags), (at, path, mode, flags))
HOOK_FILE_CALL(int, truncate, AT_FDCWD, true, (const char *path, long size), (path, size))
HOOK_FILE_CALL(int, truncate64, AT_FDCWD, true, (const char *path, int64_t size), (path, size))
HOOK_FILE_CALL(int, chmod, AT_FDCWD, false, (const char *path, mode_t mode), (path, mode))
HOOK_FILE_CALL(int, fchmodat, at, false, (int at, const char *path, mode_t mode, int flags), (at, path, mode, flags))
HOOK_FILE_CALL(int, chown, AT_FDCWD, false, (const char *path, uid_t user, gid_t group), (path, user, group))
HOOK_FILE_CALL(int, lchown, AT_FDCWD, false, (const char *path, uid_t user, gid_t group), (path, user, group))
HOOK_FILE_CALL(int, fchownat, at, false, (int at, const char *path, uid_t user, gid_t group, int flags), (at, path, user, group, flags))
HOOK_FILE_CALL(int, utime, AT_FDCWD, false, (const char *path, const void *times), (path, times))
HOOK_FILE_CALL(int, utimes, AT_FDCWD, false, (const char *path, const void *times), (path, times))
HOOK_FILE_CALL(int, utimensat, at, false, (int at, const char *path, const void *times, int flags), (at, path, times, flags))
HOOK_FILE_CALL(int, posix_spawn_file_actions_addopen, AT_FDCWD, is_for_writing(flags), (void *actions, int fd, const char *path, int flags, mode_t mode), (actions, fd, path, flags, mode))
// clang-format on

#define HOOK_REMOVE(name, at, parameters, arguments)       \
    HOOK(int, name, parameters)                            \
    {                                                      \
        store_before_removing(at, path);                   \
        const bool watched = watch_entry(at, path, false); \
        const int result = PASS_ON(name, arguments);       \
        if (watched && result == 0)                        \
            watch_changed(at, path);                       \
        return result;                                     \
    }
HOOK_REMOVE(unlink, AT_FDCWD, (const char *path), (path))
HOOK_REMOVE(remove, AT_FDCWD, (const char *path), (path))
HOOK_REMOVE(rmdir, AT_FDCWD, (const char *path), (path))
HOOK_REMOVE(unlinkat, at, (int at, const char *path, int flags), (at, path, flags))

#define HOOK_RENAME(name, at, to_at, parameters, arguments)    \
    HOOK(int, name, parameters)                                \
    {                                                          \
        const bool watched = watch_entry(at, path, true);      \
        const bool to_watched = watch_entry(to_at, to, false); \
        const int result = PASS_ON(name, arguments);           \
        if (watched && result == 0)                            \
            watch_changed(at, path);                           \
        if (to_watched && result == 0)                         \
            watch_changed(to_at, to);                          \
        return result;                                         \
    }
HOOK_RENAME(rename, AT_FDCWD, AT_FDCWD, (const char *path, const char *to), (path, to))
HOOK_RENAME(renameat, at, to_at, (int at, const char *path, int to_at, const char *to),
            (at, path, to_at, to))
HOOK_RENAME(renameat2, at, to_at,
            (int at, const char *path, int to_at, const char *to, unsigned flags),
            (at, path, to_at, to, flags))

HOOK(int, link, (const char *path, const char *to))
{
    watch_alias(AT_FDCWD, path);
    return NEXT(link)(path, to);
}

HOOK(int, linkat, (int at, const char *path, int to_at, const char *to, int flags))
{
    watch_alias(at, path);
    return NEXT(linkat)(at, path, to_at, to, flags);
}

// A symlink's target is relative to the symlink.
static void watch_target(const char *target, int at, const char *path)
{
    if (!has_extension(target, ".gcda") || !path)
        return;
    const size_t length = *target == '/' ? 0 : (size_t)(last_component(path) - path);
    auto_room joined = room_take(length + strlen(target) + 1);
    if (joined.bytes) {
        stpcpy(mempcpy(joined.bytes, path, length), target);
        watch_alias(at, joined.bytes);
    }
}

HOOK(int, symlink, (const char *target, const char *path))
{
    watch_target(target, AT_FDCWD, path);
    return NEXT(symlink)(target, path);
}

HOOK(int, symlinkat, (const char *target, int at, const char *path))
{
    watch_target(target, at, path);
    return NEXT(symlinkat)(target, at, path);
}
