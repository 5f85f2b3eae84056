// What the program and its libraries show of themselves in memory.
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

// A module's dynamic section, and the address that it was loaded at.
typedef struct {
    const ElfW(Dyn) * entries;
    ElfW(Addr) base;
} Dynamic;

// 0 if there is no such entry.
static inline ElfW(Addr) dynamic_number(Dynamic dynamic, int64_t tag)
{
    for (const ElfW(Dyn) *entry = dynamic.entries; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_ptr;
    return 0;
}

// Some loaders add the base to these entries, and others do not.
static inline const void *dynamic_pointer(Dynamic dynamic, int64_t tag)
{
    const ElfW(Addr) address = dynamic_number(dynamic, tag);
    return (const void *)(address && address < dynamic.base ? address + dynamic.base : address);
}

#pragma GCC visibility push(hidden)

// This library's own header.
extern const ElfW(Ehdr) __ehdr_start;

// Whether any module will dump .gcda files, and lists those in `exposed`. It looks again only after
// one was loaded. These two need the turn.
bool modules_are_instrumented(void);
void modules_forget_unloaded(void);

// The addresses of the module that holds this one. False if there is none.
bool modules_find_extent(uintptr_t address, uintptr_t *start, uintptr_t *end);

// Older runtimes have no destructor, and so are found only when they dump. Unlike gcov-tool, which
// has a runtime too, an instrumented module holds the name of the file.
void modules_look_for_owner(const char *path);

// Go makes its system calls itself, so no hook sees them.
bool modules_program_is_go(void);

// When the newest of them was written.
int64_t modules_link_time(void);

#pragma GCC visibility pop
