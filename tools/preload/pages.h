// Tells which pages of a module's zero-filled variables the process has never touched. Reading one
// would cost a fault, and a short run of a large program leaves most of them so. Call these with
// the turn. They go by /proc/self/pagemap, because mincore takes a page in swap for an absent one.
#pragma once

#include "tools/preload/exposed.h"

#pragma GCC visibility push(hidden)

// Takes a look, unless that would cost more than it saves or cannot be trusted.
void pages_look(const Module *module);

typedef struct {
    uintptr_t first, count; // of pages; none if there was no look
    unsigned shift;
    const uint8_t *touched;
} Pages;

extern Pages the_pages;

#pragma GCC visibility pop

// For a stretch that is no longer than a page. If it is true, they are all zero.
static inline bool pages_are_untouched(uintptr_t address, size_t size)
{
    const uintptr_t first = (address >> the_pages.shift) - the_pages.first;
    const uintptr_t last = ((address + size - 1) >> the_pages.shift) - the_pages.first;
    return first < the_pages.count && last < the_pages.count && !the_pages.touched[first] &&
           !the_pages.touched[last];
}
