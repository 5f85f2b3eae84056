// Without optimisation, clang gives each object a constant table of its functions and counters,
// from which the runtime formats the file. For a large object, that costs more than all the rest.
// So the library reads the table itself, and has the runtime see it as empty. All of these need the
// turn.
#pragma once

#include "tools/preload/exposed.h"

// They are laid out as the compiler does.
typedef struct {
    uint32_t key, line_checksum, cfg_checksum;
} ClangFunction;

typedef struct {
    uint32_t count;
    const uint64_t *counters;
} ClangArcs;

typedef struct {
    const char *path;
    uint32_t version, stamp, function_count;
    const ClangFunction *functions;
    const ClangArcs *arcs;
} ClangTable;

#define CLANG_VERSION_408 0x3430382aU
#define CLANG_VERSION_B11 0x4231312aU

#pragma GCC visibility push(hidden)

// For when the runtime at `caller` has opened a file. It may do nothing, or take another object's.
void clang_hide_table(const char *path, uintptr_t caller);

// Undoes that, and gives a copy that lasts until the next is hidden. NULL if there was none.
const ClangTable *clang_restore_table(void);

#pragma GCC visibility pop
