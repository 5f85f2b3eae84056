// The library that `gcdafs run` preloads. It is loaded into every process of a command, so:
//
// - it is linked against nothing, and loads under any libc;
// - it calls no function that the program or another library may have replaced, apart from the one
//   that a hook passes on to;
// - it prints nothing, keeps no descriptor open, takes nothing from the heap for long, and has no
//   large variable on the stack;
// - a process that is not instrumented makes no system call until it names a profile or starts a
//   program.
#pragma once

#include "fs/run/spool_format.h"
#include "tools/preload/symbols.h"
#include "tools/preload/system.h"

#define LABEL_VARIABLE "GCDAFS_LABEL"
#define PRELOAD_VARIABLE "LD_PRELOAD"
#define ASAN_VARIABLE "ASAN_OPTIONS"
#define ASAN_OPTION "verify_asan_link_order=0" // or ASan refuses to start behind another library
#define STORE_NAME ".gcdafs"

// What was true when the program started.
typedef struct {
    bool started;
    bool flags[FLAG_COUNT];
    uint64_t session;
    pid_t last_process;
    const char *variable; // the value of SPOOL_VARIABLE; NULL outside `gcdafs run`
    const char *directory;
    size_t directory_length, home_length;
    const char *spool;
    size_t spool_length;
    const char *library;
    const char *label; // NULL if there is none
    const char *command;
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

// Takes the value of SPOOL_VARIABLE. If that is not valid, the library does nothing from then on.
void setting_adopt(const char *variable);

#pragma GCC visibility pop

// Programs may pass NULL where libc's headers say that they do not.
static inline bool has_extension(const char *path, const char extension[static 6])
{
    const size_t length = path ? strlen(path) : 0;
    return length >= 5 && memcmp(path + length - 5, extension, 5) == 0;
}
