// Takes the runtime's dumps: open, fcntl, fdopen, fwrite and fclose on a file that is not there.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

// What a runtime gets for the file that is not there.
enum { DUMP_FD = INT_MAX };

#pragma GCC visibility push(hidden)

// For a process that will not be able to map memory when it dumps.
void dumps_reserve(void);

// Returns the descriptor that the runtime is to get, or -1 to leave it to its usual file.
int dump_open(const char *path, int flags, const void *caller);

// One that reads as empty, and has no descriptor. Its writer's bytes are for a hook to take.
FILE *dumps_open_empty_stream(void);

// Whether this thread's runtime is writing a file whose counts have not been handed over.
bool dump_is_open(void);

// For the child of a fork, which lacks any other thread that was dumping.
void dumps_forget_parent(void);

#pragma GCC visibility pop
