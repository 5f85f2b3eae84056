// With %c, LLVM's runtime counts in a mapping of its file, so that the counts outlast any death.
// Each process gets a file of its own for that, and beside it a note of whose it is. The library
// hands such a file over when it sees the process end, and the engine takes any that is left.
#pragma once

#include "tools/preload/llvm_modules.h"

#pragma GCC visibility push(hidden)

// For a runtime that is opening its file to map it. Returns the descriptor that it is to get, or -1
// to leave it to that file.
int llvm_open_continuous(LlvmModule *module, const char *path);

// For a module that is LLVM_IN_FILE. It needs the turn.
bool llvm_capture_file(LlvmModule *module, Capture capture);

// Call it after all destructors.
void llvm_hand_over_files(void);

// Whether no end of this process can lose counts.
bool llvm_counts_only_in_files(void);

#pragma GCC visibility pop
