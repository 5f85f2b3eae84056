// Finds functions that a module does not export, in its file.
#pragma once

#include "tools/preload/exposed.h"

#pragma GCC visibility push(hidden)

// Sets the address for each name that is there. It finds none if the file is stripped, or is no
// longer the one that was loaded.
void symbol_table_find(const Module *module, const char *const *names, uintptr_t *addresses,
                       size_t count);

#pragma GCC visibility pop
