// Follows the runtimes of clang's own instrumentation and of Rust. Each module's sets an exit
// handler that writes its file. The library calls that at once, with a stream that leads nowhere,
// to learn where the counters and the file are. So it needs no symbols, and no rule for the names
// of files.
//
// From then on it reads the counts from memory (llvm_modules.h). A dump that the runtime starts, at
// exit or for the program, gets that stream too, and tells only that one is wanted, and where.
#pragma once

#include <stdbool.h>
#include <stdio.h>

#pragma GCC visibility push(hidden)

// The runtime's questions tell what it does next. These two are for each call of getenv, and of
// prctl with PR_GET_PDEATHSIG. The second tells whether to answer 0 without asking the kernel.
void llvm_note_variable(const char *name, const char *value, const void *caller);
bool llvm_note_announcement(const void *caller);

// Whether this call of open is a runtime's, and is to give `*fd`.
bool llvm_takes_open(const char *path, int flags, int *fd);

// The stream that this call of fopen or fdopen is to give, or NULL if it is not a runtime's.
FILE *llvm_open_stream(const char *path, const char *mode);
FILE *llvm_stream_of(int fd);

// Whether this call of fopen is a runtime's, which empties its file as it starts.
bool llvm_is_emptying(const char *path, const char *mode, const void *caller);

// Each tells whether it was that stream.
bool llvm_write(const void *bytes, size_t size, const FILE *file, const void *caller);
bool llvm_close(FILE *file);

// For the child of a fork, which lacks any other thread that was dumping.
void llvm_forget_dump(void);

#pragma GCC visibility pop
