// The library that `gcdafs run` preloads. It is loaded into every process of a command, so it needs
// only libc, makes no system call until a profile is touched, prints nothing, and keeps no
// descriptor open.
#pragma once

#include "fs/run/spool_format.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/types.h>

// Declares `hook_NAME`, exported as NAME whatever libc's headers rename that to.
#define HOOK(Result, name, parameters)                                                   \
    __attribute__((visibility("default"))) Result hook_##name parameters __asm__(#name); \
    Result hook_##name parameters

// The functions that are passed on: result, name, parameters and arguments.
// clang-format off
#define EACH_PATH_CALL(X) \
    X(FILE *, fopen, (const char *path, const char *mode), (path, mode)) \
    X(FILE *, fopen64, (const char *path, const char *mode), (path, mode)) \
    X(int, stat, (const char *path, void *status), (path, status)) \
    X(int, stat64, (const char *path, void *status), (path, status)) \
    X(int, lstat, (const char *path, void *status), (path, status)) \
    X(int, lstat64, (const char *path, void *status), (path, status)) \
    X(int, fstatat, (int at, const char *path, void *status, int flags), (at, path, status, flags)) \
    X(int, fstatat64, (int at, const char *path, void *status, int flags), (at, path, status, flags)) \
    X(int, statx, (int at, const char *path, int flags, unsigned mask, void *status), (at, path, flags, mask, status)) \
    X(int, access, (const char *path, int mode), (path, mode)) \
    X(int, faccessat, (int at, const char *path, int mode, int flags), (at, path, mode, flags)) \
    X(int, unlink, (const char *path), (path)) \
    X(int, unlinkat, (int at, const char *path, int flags), (at, path, flags)) \
    X(int, remove, (const char *path), (path)) \
    X(int, rename, (const char *path, const char *to), (path, to)) \
    X(int, __open_2, (const char *path, int flags), (path, flags)) \
    X(int, __open64_2, (const char *path, int flags), (path, flags)) \
    X(int, __openat_2, (int at, const char *path, int flags), (at, path, flags))

#define EACH_OTHER_CALL(X) \
    X(int, open, (const char *, int, ...), ) \
    X(int, open64, (const char *, int, ...), ) \
    X(int, openat, (int, const char *, int, ...), ) \
    X(int, openat64, (int, const char *, int, ...), ) \
    X(int, fcntl, (int, int, ...), ) \
    X(int, fcntl64, (int, int, ...), ) \
    X(FILE *, fdopen, (int, const char *), ) \
    X(size_t, fwrite, (const void *, size_t, size_t, FILE *), ) \
    X(int, fclose, (FILE *), ) \
    X(DIR *, opendir, (const char *), ) \
    X(DIR *, fdopendir, (int), )
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define DECLARE_NEXT(Result, name, parameters, arguments) Result(*name) parameters;

// What was true when the program started.
typedef struct {
    bool started;
    struct {
        EACH_PATH_CALL(DECLARE_NEXT)
        EACH_OTHER_CALL(DECLARE_NEXT)
    } next;
    uint64_t session;
    size_t directory_length; // 0 outside `gcdafs run`
    const char *directory, *label;
    char texts[PATH_MAX + SPOOL_TEXT_MAX];
} Setting;

#pragma GCC visibility push(hidden)

extern Setting the_setting;
void setting_start(void);

// Hooks can be called before the library's constructor.
static inline const Setting *setting(void)
{
    if (__builtin_expect(!the_setting.started, 0))
        setting_start();
    return &the_setting;
}

char *find_variable(const char *name);

// Opens DIR/.gcdafs/`name`.
int open_in_store(const char *name, int flags);

#pragma GCC visibility pop

// Programs may pass NULL where libc's headers say that they do not.
static inline bool has_extension(const char *path, const char extension[static 6])
{
    const size_t length = path ? strlen(path) : 0;
    return length >= 5 && memcmp(path + length - 5, extension, 5) == 0;
}
