#include "tools/preload/pages.h"

#include "tools/preload/memory.h"
#include "tools/preload/symbols.h"

enum { PAGES_MIN = 96, PAGES_MAX = 1 << 13, ENTRIES_AT_ONCE = 256 };

#define PRESENT_OR_SWAPPED (UINT64_C(3) << 62)

Pages the_pages;

static bool read_entries(int fd, Pages pages, uint8_t *touched)
{
    static uint64_t entries[ENTRIES_AT_ONCE] LARGE;
    for (size_t done = 0, piece; done < pages.count; done += piece) {
        piece = pages.count - done < ENTRIES_AT_ONCE ? pages.count - done : ENTRIES_AT_ONCE;
        const size_t size = piece * sizeof *entries;
        if (system_read_at(fd, entries, size, (pages.first + done) * sizeof *entries) != (long)size)
            return false;
        for (size_t i = 0; i < piece; i++)
            touched[done + i] = (entries[i] & PRESENT_OR_SWAPPED) != 0;
    }
    return true;
}

// An emulator may show another address space, so the root's page must be among the touched ones.
void pages_look(const Module *module)
{
    static uint8_t touched[PAGES_MAX] LARGE;
    the_pages.count = 0;
    if (system_confined || !memory_is_own())
        return;
    Pages pages = {.shift = (unsigned)__builtin_ctz((unsigned)LIBC(getpagesize)()),
                   .touched = touched};
    pages.first = (module->data_end >> pages.shift) + 1;
    pages.count = (module->root >> pages.shift) + 1 - pages.first;
    const int fd = pages.count < PAGES_MIN || pages.count > PAGES_MAX
                       ? -1
                       : system_open("/proc/self/pagemap", O_RDONLY, 0);
    if (fd < 0)
        return;
    if (read_entries(fd, pages, touched) && touched[pages.count - 1])
        the_pages = pages;
    SYSTEM_CALL(close, fd);
}
