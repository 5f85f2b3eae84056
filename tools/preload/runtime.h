// Tells a compiler runtime's dump from a program's own use of a .gcda file.
#pragma once

#include "tools/preload/preload.h"

// `caller` is the return address of the call to open.
bool runtime_is_opening(const char *path, int flags, const void *caller);

// While this thread dumps, getpid answers `pid` with no system call. 0 ends that.
void runtime_set_dumping(pid_t pid);

// What getpid last told this thread. GCC's runtime asks just before it opens a file.
pid_t runtime_last_pid(void);
