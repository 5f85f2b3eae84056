#include "tools/preload/store.h"

#include "tools/preload/post.h"
#include "tools/preload/preload.h"
#include "tools/preload/watch.h"

#include <dirent.h>

static _Atomic bool was_opened; // until then, no listing costs a system call
static _Thread_local DIR *listing __attribute__((tls_model("initial-exec")));

void store_note_open(int at, const char *path, int fd)
{
    if (fd >= 0 && !was_opened && watch_is_store(at, path))
        was_opened = true;
}

void store_before_removing(int at, const char *path)
{
    if (watch_is_store(at, path))
        post_request(REQUEST_REMOVE_STORE, NULL, NULL);
}

static DIR *note_listing(DIR *stream)
{
    const SpoolHeader *spool = was_opened && stream ? post_spool() : NULL;
    struct stat status;
    if (spool && system_stat(LIBC(dirfd)(stream), "", &status, AT_EMPTY_PATH) == 0 &&
        status.st_dev == spool->store.device && status.st_ino == spool->store.inode)
        listing = stream;
    else if (stream == listing) // that one was closed
        listing = NULL;
    return stream;
}

HOOK(DIR *, opendir, (const char *path))
{
    store_note_open(AT_FDCWD, path, 0);
    return note_listing(NEXT(opendir)(path));
}

HOOK(DIR *, fdopendir, (int fd))
{
    return note_listing(NEXT(fdopendir)(fd));
}

// The two kinds of entry differ only where a long has 32 bits.
#define HOOK_READDIR(name, name_offset)                                  \
    HOOK(char *, name, (DIR * stream))                                   \
    {                                                                    \
        char *entry;                                                     \
        do                                                               \
            entry = NEXT(name)(stream);                                  \
        while (entry && stream == listing && entry[name_offset] != '.'); \
        return entry;                                                    \
    }
HOOK_READDIR(readdir, 2 * sizeof(long) + 3)
HOOK_READDIR(readdir64, offsetof(struct dirent64, d_name))
