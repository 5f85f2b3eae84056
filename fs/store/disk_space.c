#include "fs/store/disk_space.h"

#include <dirent.h>

#define RESERVE_NAME "spare"

enum { RESERVE_SIZE = 512 * 1024, RESERVE_STEP = 32 * 1024 };

void disk_space_hold_back(const Home *home)
{
    auto_fd fd =
        openat(home->store, RESERVE_NAME, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_blocks * S_BLKSIZE >= RESERVE_SIZE)
        return;
    // Past the end of the file, so that a copy of the store does not carry it along.
    for (off_t at = 0; at < RESERVE_SIZE; at += RESERVE_STEP)
        if (fallocate(fd, FALLOC_FL_KEEP_SIZE, at, RESERVE_STEP) < 0)
            break;
}

bool disk_space_release(const Home *home)
{
    return unlinkat(home->store, RESERVE_NAME, 0) == 0;
}

static uint64_t size_below(int directory)
{
    g_autoptr(GPtrArray) entries = NULL;
    if (list_directory(directory, &entries) < 0)
        return 0;
    uint64_t size = 0;
    FOR_EACH (const DirectoryEntry, entry, entries) {
        struct stat status;
        if (entry->type == DT_DIR) {
            auto_fd below = openat(directory, entry->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
            size += size_below(below);
        } else if (!g_str_equal(entry->name, RESERVE_NAME) &&
                   fstatat(directory, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
            size += (uint64_t)status.st_blocks * S_BLKSIZE;
        }
    }
    return size;
}

uint64_t disk_space_used(const Home *home)
{
    return size_below(home->store);
}
