#include "fs/base/staged_file.h"

#include <inttypes.h>
#include <stdio.h>

int staged_file_open(StagedFile *file, int directory, const char *path, mode_t mode)
{
    // The name does not grow out of the file's own, which may be as long as names can be.
    g_autofree char *staged = g_strdup_printf(
        "%.*s.gcdafs-%" PRIx64, (int)(last_component(path) - path), path, random_id());
    const int fd = openat(directory, staged, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return -errno;
    *file = (StagedFile){directory, g_strdup(path), g_steal_pointer(&staged)};
    return fd;
}

int staged_file_write(StagedFile *file, int directory, const char *path, mode_t mode, Span content)
{
    auto_fd fd = staged_file_open(file, directory, path, mode);
    TRY(fd);
    TRY(write_all(fd, content, 0));
    return close(steal_fd(&fd)) < 0 ? -errno : 0;
}

int staged_file_commit(StagedFile *file)
{
    if (renameat(file->directory, file->staged, file->directory, file->path) < 0)
        return -errno;
    g_clear_pointer(&file->staged, g_free);
    return 0;
}

void staged_file_clear(StagedFile *file)
{
    if (file->staged)
        unlinkat(file->directory, file->staged, 0);
    g_clear_pointer(&file->staged, g_free);
    g_clear_pointer(&file->path, g_free);
}
