// clang keeps its counters private to code that it generates, so only its runtime can get at them.
// All of these need the turn.
#pragma once

#include "tools/preload/capture.h"
#include "tools/preload/names.h"

#pragma GCC visibility push(hidden)

// Puts a whole file, as the runtime writes it, into the packet, and gives its number of runs. If
// its table was hidden, the functions come from there. False for any other shape than that of clang
// 11 and later.
bool clang_pack_image(const uint8_t *image, size_t size, const Aim *aim, uint32_t *runs);

// For a program that is exiting, and whose runtime is about to dump.
void clang_prepare_exit(void);

// Has the module's runtime dump. That needs the module's symbol table; false if it cannot be done.
bool clang_capture(Module *module, Capture capture);

// What that runtime is dumping for, on this thread. NULL for a dump that the program asked for.
const Capture *clang_running_capture(void);

// Call the first before a fork, and the second in the child.
void clang_prepare_fork(void);
void clang_forget_parent(const Module *module);

#pragma GCC visibility pop
