// Hashes an object file that was compiled for link-time optimisation, and so has no machine code.
#pragma once

#include "merge/base/base.h"

// It stays the same if the same code is compiled again in the same place. 0 for any other file.
uint64_t bytecode_hash(Span file);
