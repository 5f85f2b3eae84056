// Takes the runtime's dumps: open, fcntl, fdopen, fwrite and fclose on a file that is not there.
#pragma once

#pragma GCC visibility push(hidden)

// Call it once a process is known to be instrumented.
void dumps_prepare(void);

// For a process that will not be able to map memory when it dumps.
void dumps_reserve(void);

// Returns the descriptor that the runtime is to get, or -1 to leave it to its usual file.
int dump_open(const char *path, int flags);

// For the child of a fork, which lacks any other thread that was dumping.
void dumps_forget_parent(void);

#pragma GCC visibility pop
