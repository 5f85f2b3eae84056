// Reads the counts of one of LLVM's modules from memory into the packet. That spares copying its
// records and names, which are most of an image. Call these with the turn, for a mergeable image.
#pragma once

#include "tools/preload/llvm_image.h"

#pragma GCC visibility push(hidden)

// Stands for the module's layout. `is_packable` tells whether the next can deal with it.
uint64_t llvm_layout_key(const LlvmImage *image, bool *is_packable);

// False if memory is short.
bool llvm_pack_counters(const LlvmImage *image);

#pragma GCC visibility pop
