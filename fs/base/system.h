// Thin helpers over system calls. They return 0 or -errno and say nothing.
#pragma once

#include "merge/base/base.h"
#include "merge/base/large_pages.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

// Returns from the calling function if `call` gives -errno.
#define TRY(call)                      \
    do {                               \
        const int try_status = (call); \
        if (try_status < 0)            \
            return try_status;         \
    } while (0)

static inline void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static inline int steal_fd(int *fd)
{
    const int stolen = *fd;
    *fd = -1;
    return stolen;
}

// Closes the descriptor at the end of its scope.
#define auto_fd __attribute__((cleanup(close_fd))) int

void close_all_but(const int *kept, size_t count);

// All times are nanoseconds since 1970.
int64_t now(void);

static inline int64_t time_of(struct timespec time)
{
    const int64_t limit = INT64_MAX / NS_PER_SECOND - 1;
    return CLAMP(time.tv_sec, -limit, limit) * NS_PER_SECOND + time.tv_nsec;
}

static inline struct timespec timespec_of(int64_t time)
{
    const int64_t rest = (time % NS_PER_SECOND + NS_PER_SECOND) % NS_PER_SECOND;
    return (struct timespec){(time - rest) / NS_PER_SECOND, rest};
}

// Changes whenever the file does. Never 0.
uint64_t file_signature(const struct stat *status);

uint64_t random_id(void);

// The whole file from offset 0, with a NUL after its end. -EFBIG if it is longer than `limit`.
int read_all(int fd, size_t limit, GBytes **bytes);
int read_file_at(int directory, const char *path, size_t limit, GBytes **bytes);

int write_all(int fd, Span bytes, off_t offset);

// The names in a directory, sorted, without "." and "..".
typedef struct {
    unsigned char type; // DT_*, never DT_UNKNOWN
    char name[];
} DirectoryEntry;
int list_directory(int directory, GPtrArray **entries);

// The same, but it may leave out the regular files whose names are not wanted.
int list_directory_filtered(int directory, bool (*is_wanted)(const char *name),
                            GPtrArray **entries);

// Removes all that it can below a directory, and follows no symlink.
void empty_directory(int directory);

// Fails if there is a symlink on the way, and also where the kernel or a sandbox lacks the call.
// Returns the descriptor or -errno.
int open_without_symlinks(int directory, const char *path, int flags);

// Opens the directory that holds a relative `path`, following no symlink on the way, and makes the
// missing ones if asked. Returns the descriptor or -errno.
int open_parent(int directory, const char *path, bool create);

// The same for the file itself. With O_CREAT it makes the directories too.
int open_below(int directory, const char *path, int flags);
