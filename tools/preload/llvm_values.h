// The values that LLVM's runtime has profiled: a chain of them for each site of a function. Other
// threads may go on adding to them, so a reader first fixes how many it takes from each.
#pragma once

#include "tools/preload/llvm_image.h"

// It is laid out as in the runtime.
typedef struct {
    uint64_t value, count;
    uintptr_t next;
} LlvmValue;

// The sites of one kind in one function. `lengths` lasts until another function's are measured.
typedef struct {
    uintptr_t chains;
    const uint8_t *lengths; // the number of values with a count, of each site
    size_t count, value_count;
} LlvmSites;

#pragma GCC visibility push(hidden)

LlvmSites llvm_values_measure(const LlvmView *view, LlvmFunction function, LlvmValueKind kind);

// Gives what comes before a site's first value.
LlvmValue llvm_values_begin(const LlvmView *view, const LlvmSites *sites, size_t site);

// Goes to the next value with a count. Past the end they are all zero.
void llvm_values_next(const LlvmView *view, LlvmValue *value);

void llvm_values_clear(const LlvmView *view, LlvmFunction function);

#pragma GCC visibility pop
