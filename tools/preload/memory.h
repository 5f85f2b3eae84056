// The memory of the process whose counters are read: this one, or in a taker one that is stopped.
#pragma once

#include "tools/preload/exposed.h"

#pragma GCC visibility push(hidden)

// For a taker. `fd` is that process's /proc/PID/mem.
void memory_use_other(int fd);
bool memory_is_own(void);

// In a taker, each module needs this first. Its pages are copied as they are asked for.
bool memory_prepare_copy(Module *module);
const void *memory_fetch(const Module *module, uintptr_t address, size_t size);

// In a taker, memory_put changes only the copy, until the second of these.
void memory_note_change(const Module *module, uintptr_t address, size_t size);
void memory_write_back(const Module *module);

// These reach any address. In this process, it must be mapped.
bool memory_read(uintptr_t address, void *bytes, size_t size);
void memory_write(uintptr_t address, const void *bytes, size_t size);
void memory_clear(uintptr_t address, size_t size);

// NULL unless it is in the module and shorter than PATH_MAX.
const char *memory_text(const Module *module, uintptr_t address, size_t *length);

#pragma GCC visibility pop

// NULL unless all of it is in the module.
static inline const void *memory_at(const Module *module, uintptr_t address, size_t size)
{
    if (!module_holds(module, address) || size > module->end - address)
        return NULL;
    return __builtin_expect(!module->copy, 1) ? (const void *)address
                                              : memory_fetch(module, address, size);
}

// These two are for a few bytes, which may also lie on the heap. The first gives zeros on failure.
static inline void memory_get(const Module *module, uintptr_t address, void *bytes, size_t size)
{
    const void *held = memory_at(module, address, size);
    if (held)
        __builtin_memcpy(bytes, held, size);
    else if (!memory_read(address, bytes, size))
        memset(bytes, 0, size);
}

static inline void memory_put(const Module *module, uintptr_t address, const void *bytes,
                              size_t size)
{
    void *held = (void *)(uintptr_t)memory_at(module, address, size);
    if (held)
        __builtin_memcpy(held, bytes, size);
    else
        memory_write(address, bytes, size);
    if (held && module->copy)
        memory_note_change(module, address, size);
}
