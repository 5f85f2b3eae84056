// Reads the counts of one of LLVM's modules from memory, in either form that the engine takes. Call
// these with the turn.
#pragma once

#include "tools/preload/image.h"
#include "tools/preload/llvm_image.h"

#pragma GCC visibility push(hidden)

// As the runtime would write it, but without build ids. False if memory is short.
bool llvm_write_image(const LlvmView *view, Image *image);

// Stands for the module's layout. `is_packable` tells whether the next can deal with it.
uint64_t llvm_layout_key(const LlvmView *view, bool *is_packable);

// Into the packet. That spares copying the records and names, which are most of an image. False if
// memory is short.
bool llvm_pack_counters(const LlvmView *view);

#pragma GCC visibility pop
