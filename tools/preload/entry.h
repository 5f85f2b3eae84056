// What the library exports for gcdafs itself, which finds these by name.
#pragma once

#include <stdint.h>

// In a process that a `run` started: writes that run's files out, turns the library off, and
// returns the session. Otherwise gives 0. An engine must not have its own file operations watched.
#define ENTRY_LEAVE "gcdafs_library_leave"
typedef uint64_t EntryLeave(void);

// As execvp, for the command of a `run`. `library` is the name for LD_PRELOAD, and `variable` the
// value of SPOOL_VARIABLE.
#define ENTRY_EXECUTE "gcdafs_library_execute"
typedef int EntryExecute(const char *library, const char *variable, char *const *arguments);
