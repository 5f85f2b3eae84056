// What the library exports for gcdafs itself, which finds these by name.
#pragma once

#include "fs/run/spool_format.h"

// In a process that a `run` started: writes that run's files out, turns the library off, and
// returns the session. Otherwise gives 0. An engine must not have its own file operations watched.
#define ENTRY_LEAVE "gcdafs_library_leave"
typedef uint64_t EntryLeave(void);

// As execvp, for the command of a `run`. `library` is the name for LD_PRELOAD, and `variable` the
// value of SPOOL_VARIABLE.
#define ENTRY_EXECUTE "gcdafs_library_execute"
typedef int EntryExecute(const char *library, const char *variable, char *const *arguments);

// Hands over the counts of another process, all of whose threads are stopped, and sets them to
// zero. The caller has that process's user, umask and working directory. Call it once in a process.
#define ENTRY_TAKE "gcdafs_library_take"
typedef struct {
    int memory;                  // its /proc/PID/mem
    uint64_t run, address;       // from its RECORD_STARTED
    const char *program, *label; // Each may be NULL.
    bool is_before_kill;
    bool is_in_calls;   // Each thread has stopped in a system call.
    bool takes_inexact; // If not, a process that is not inside calls is TAKER_BUSY.
} TakerJob;
typedef TakerResult EntryTake(const TakerJob *job);
