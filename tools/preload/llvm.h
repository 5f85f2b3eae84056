// Takes the raw profiles of clang's own instrumentation and of Rust. Each module's runtime sets an
// exit handler that writes its file. The library calls that in its place, whenever it wants the
// counts, and takes what it writes. So it needs no symbols, and no rule for the names of such
// files.
#pragma once

#include "tools/preload/capture.h"

#include <stdio.h>

#pragma GCC visibility push(hidden)

// Whether this thread is inside such a handler. The next three are for then.
bool llvm_is_dumping(void);

// The descriptor that the runtime is to get in the place of its file, or -1.
int llvm_open(const char *path);

// Whether the bytes were taken.
bool llvm_write(const void *bytes, size_t size, FILE *file);

// For each name that getenv is asked for. The runtime's questions tell what it does next.
void llvm_note_variable(const char *name);

// Whether this call of fopen is a runtime's, which empties its file as it starts.
bool llvm_is_emptying(const char *mode);

// These need the turn, and are like those of capture.h and clang.h.
bool llvm_capture_all(Capture capture);
void llvm_prepare_fork(void);
void llvm_forget_parent(void);

#pragma GCC visibility pop
