// The DWARF of a program, as far as samples need it.
#pragma once

#include "merge/counts/layout.h"
#include "merge/coverage/address_map.h"

#include <libelf.h>

// Puts lines and inlined copies into a map whose routines are finished, and says where those are
// defined. It opens no other file, so it knows nothing of debug information that is kept apart.
void debug_info_add(AddressMap *map, Elf *elf, const Layout *layout);
