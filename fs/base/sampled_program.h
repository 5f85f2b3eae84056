// What a program tells of the addresses that were sampled in it.
#pragma once

#include "merge/counts/layout.h"
#include "merge/coverage/address_map.h"
#include "merge/coverage/elf_symbols.h"

// The stamp of its samples: a hash of all that it loads. Stripping does not change it.
uint32_t sampled_program_stamp(Elf *elf);

// For a program that was gone or rebuilt when its samples came. Its time still tells it from other
// builds. Such a stamp is even, and a hash is odd.
uint32_t sampled_stamp_of_time(int64_t linked);

// Whether samples with this stamp, which may be 0, can be of the program with that one.
static inline bool sampled_stamp_admits(uint32_t stamp, uint32_t of_program)
{
    return stamp % 2 == 0 || stamp == of_program;
}

// Whether it has symbols, and its code ends where the sampled addresses do.
bool sampled_program_fits(Elf *elf, const Layout *layout);

// For a program that fits. It has lines and inlined copies if the file has debug information.
AddressMap *sampled_program_map(Elf *elf, const Layout *layout);
