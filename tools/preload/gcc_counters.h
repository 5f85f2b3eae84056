// Reads the counters of GCC's objects into the packet, as the runtime would write them to a file.
// Call these with the turn. Each returns false if the object is not as expected.
#pragma once

#include "tools/preload/gcc_objects.h"
#include "tools/preload/names.h"

typedef struct {
    bool clears;          // Each counter becomes zero as it is read. Only in this process.
    uint64_t largest_arc; // so far
} CounterWalk;

#pragma GCC visibility push(hidden)

bool gcc_pack_description(const Module *module, const GccObject *object, const Aim *aim);

// Call pages_look first.
bool gcc_pack_counters(const Module *module, const GccObject *object, CounterWalk *walk);

// For all objects of a module that has a root.
bool gcc_has_counts(Module *module);
void gcc_clear_counters(Module *module);

#pragma GCC visibility pop
