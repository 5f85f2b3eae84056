// Tells a compiler runtime's dump from a program's own use of a .gcda file.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#pragma GCC visibility push(hidden)

// `caller` is the return address of the call to open.
bool runtime_is_opening(const char *path, int flags, const void *caller);

// Whether two return addresses are as close as a runtime's calls from one function are.
bool runtime_is_same_function(const void *call, const void *other_call);

// False if the program has a getenv of its own, so that only the runtime can tell where it dumps.
bool runtime_reads_environ(void);

// Whether GCC's runtime has started on another program or library since the last call.
bool runtime_take_new_round(void);

// While this thread dumps, the runtime's getpid answers `pid` with no system call. 0 ends that.
void runtime_set_dumping(pid_t pid);

#pragma GCC visibility pop
