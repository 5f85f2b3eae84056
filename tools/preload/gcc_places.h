// Begins a packet with the places of a module's objects, and sees to it that their files exist.
// Call these with the turn, for a module that has a root.
#pragma once

#include "tools/preload/gcc_objects.h"

typedef struct {
    const char *label; // from a path in .labels, or NULL; it lasts until the next call
    bool has_alias, has_fixed_stamp;
} Places;

#pragma GCC visibility push(hidden)

// False if some object must go the plain way.
bool gcc_pack_places(Module *module, pid_t pid, Places *places);

// Once their counts are handed over: brings up to date the files that can be read through a link.
void gcc_write_files_with_aliases(Module *module, pid_t pid);

#pragma GCC visibility pop
