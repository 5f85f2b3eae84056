#include "fs/store/spare.h"

enum { SPARE_SIZE = 512 * 1024, SPARE_STEP = 32 * 1024 };

void spare_keep(const Home *home)
{
    auto_fd fd = openat(home->store, SPARE_NAME, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_blocks * S_BLKSIZE >= SPARE_SIZE)
        return;
    // Past the end of the file, so that a copy of the store does not carry it along.
    for (off_t at = 0; at < SPARE_SIZE; at += SPARE_STEP)
        if (fallocate(fd, FALLOC_FL_KEEP_SIZE, at, SPARE_STEP) < 0)
            break;
}

bool spare_release(const Home *home)
{
    return unlinkat(home->store, SPARE_NAME, 0) == 0;
}
