#include "merge/base/large_pages.h"

#include <sys/mman.h>
#include <unistd.h>

void prefer_large_pages(void *buffer, size_t size)
{
    if (size < 4 * MIB)
        return;
    const size_t lead = -(uintptr_t)buffer % (size_t)getpagesize();
    madvise((char *)buffer + lead, size - lead, MADV_HUGEPAGE);
}
