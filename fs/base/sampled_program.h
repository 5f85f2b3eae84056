// What a program tells of the addresses that were sampled in it.
#pragma once

#include "merge/counts/layout.h"
#include "merge/coverage/address_map.h"
#include "merge/coverage/elf_symbols.h"

// The stamp of its samples: a hash of all that it loads. Stripping does not change it.
uint32_t sampled_program_stamp(Elf *elf);

// Whether it has symbols, and its code ends where the sampled addresses do.
bool sampled_program_fits(Elf *elf, const Layout *layout);

// For a program that fits. It has lines and inlined copies if the file has debug information.
AddressMap *sampled_program_map(Elf *elf, const Layout *layout);
