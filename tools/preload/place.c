#include "tools/preload/place.h"

#include "fs/run/spool_names.h"
#include "tools/preload/preload.h"

enum { SYMLINKS_MAX = 40 };

#define COARSEST_CLOCK_NS INT64_C(2000000000)

// Whether `path` is `top` or lies below it.
static bool is_within(const char *path, size_t length, const char *top, size_t top_length)
{
    return length >= top_length && (length == top_length || path[top_length] == '/') &&
           memcmp(path, top, top_length) == 0;
}

const char *place_of(const char *path)
{
    const Setting *own = setting();
    if (!is_within(path, strlen(path), own->directory, own->home_length))
        return NULL;
    return path + own->home_length + (path[own->home_length] == '/');
}

bool place_below_directory(char path[PATH_MAX], const char *outside)
{
    if (setting()->directory_length + strlen(outside) >= PATH_MAX)
        return false;
    stpcpy(stpcpy(path, setting()->directory), outside);
    return true;
}

size_t place_join(char path[PATH_MAX], const Directory *directory, const char *name)
{
    const size_t length = directory->length + 1 + strlen(name);
    if (length >= PATH_MAX)
        return 0;
    stpcpy(stpcpy(mempcpy(path, directory->path, directory->length), "/"), name);
    return length;
}

// A second change in the same tick of the clock would leave the same times.
static uint32_t signature_of(const struct stat *status, int64_t time)
{
    const int64_t changed = nanoseconds_of(status->st_ctim);
    if (changed + (status->st_ctim.tv_nsec ? 0 : COARSEST_CLOCK_NS) >= time)
        return 0;
    const uint64_t identity = spool_mix(spool_mix(0, status->st_dev), status->st_ino);
    return (uint32_t)(spool_mix(identity, (uint64_t)changed) >> 32) | 1;
}

// A mount shows its store as a link into /proc.
static bool is_gcdafs_mount(const Directory *directory, Workspace *work)
{
    struct stat status;
    return place_join(work->link, directory, STORE_NAME) &&
           system_stat(AT_FDCWD, work->link, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISLNK(status.st_mode) &&
           (system_readlink(work->link, work->link) < 0 || starts_with(work->link, "/proc/"));
}

typedef struct {
    Directory *directory;
    Workspace *work;
    char *next;   // what is left of the path, at the end of work->rest
    size_t known; // so much of directory->path is still that of a real directory
    int symlinks;
} Walk;

static bool put_in_front(Walk *walk, const char *path, size_t length)
{
    if ((size_t)(walk->next - walk->work->rest) < length + 1)
        return false;
    walk->next -= length + 1;
    *(char *)mempcpy(walk->next, path, length) = '/';
    return true;
}

static bool put_start_in_front(Walk *walk, int at)
{
    char *start = walk->work->link;
    if (at == AT_FDCWD)
        return system_getcwd(start) > 0 && put_in_front(walk, start, strlen(start));
    char digits[DECIMAL_SIZE];
    char link[32];
    stpcpy(stpcpy(link, "/proc/self/fd/"), decimal_text(digits, (uint32_t)at));
    return system_readlink(link, start) > 0 && *start == '/' &&
           put_in_front(walk, start, strlen(start));
}

static void leave(Directory *directory)
{
    while (directory->length && directory->path[--directory->length] != '/')
        continue;
}

static bool follow(Walk *walk)
{
    Directory *directory = walk->directory;
    char *target = walk->work->link;
    const int length = system_readlink(directory->path, target);
    directory->by_own_link |= place_of(directory->path) != NULL;
    leave(directory);
    if (*target == '/')
        directory->length = 0;
    return length > 0 && ++walk->symlinks <= SYMLINKS_MAX &&
           put_in_front(walk, target, (size_t)length);
}

static bool needs_no_look(const Directory *directory)
{
    const Setting *own = setting();
    return is_within(own->directory, own->directory_length, directory->path, directory->length) ||
           (own->flags[FLAG_MOUNTED] &&
            is_within(directory->path, directory->length, own->directory, own->home_length));
}

static bool look(Walk *walk, bool *looked)
{
    Directory *directory = walk->directory;
    const int64_t time = system_coarse_time();
    struct stat status;
    directory->exists = system_stat(AT_FDCWD, directory->length ? directory->path : "/", &status,
                                    AT_SYMLINK_NOFOLLOW) == 0;
    *looked = !directory->exists || !S_ISLNK(status.st_mode);
    if (!*looked)
        return follow(walk);
    directory->signature = directory->exists ? signature_of(&status, time) : 0;
    if (directory->exists && status.st_dev != directory->device) {
        directory->device = status.st_dev;
        directory->in_other_mount |= is_gcdafs_mount(directory, walk->work);
    }
    return true;
}

static bool enter(Walk *walk, const char *name, size_t length, bool *looked)
{
    Directory *directory = walk->directory;
    char *end = directory->path + directory->length;
    const size_t longer = directory->length + 1 + length;
    if (longer >= PATH_MAX)
        return false;
    const bool is_known = longer <= walk->known && *end == '/' &&
                          (longer == walk->known || end[1 + length] == '/') &&
                          memcmp(end + 1, name, length) == 0;
    if (!is_known) {
        walk->known = 0;
        *end = '/';
        *(char *)mempcpy(end + 1, name, length) = '\0';
    }
    directory->length = longer;
    *looked = false;
    return is_known || needs_no_look(directory) || look(walk, looked);
}

bool place_resolve(Directory *directory, int at, const char *path, size_t length, Workspace *work)
{
    const bool usable = directory->exists && !directory->in_other_mount;
    Walk walk = {directory, work, work->rest + PATH_MAX - 1, usable ? directory->length : 0};
    *walk.next = '\0';
    directory->length = directory->signature = 0;
    directory->device = usable ? directory->device : 0;
    directory->exists = directory->in_other_mount = directory->by_own_link = false;
    if (!put_in_front(&walk, path, length) || (*path != '/' && !put_start_in_front(&walk, at)))
        return false;
    bool looked = false;
    while (*walk.next) {
        const char *name = walk.next;
        const size_t size = (size_t)(strchrnul(name, '/') - name);
        walk.next += size + 1;
        if (size == 2 && starts_with(name, "..")) {
            leave(directory);
            looked = false;
        } else if (size > 1 || (size == 1 && *name != '.')) {
            if (!enter(&walk, name, size, &looked)) {
                directory->exists = false;
                return false;
            }
        }
    }
    directory->path[directory->length] = '\0';
    if (setting()->flags[FLAG_MOUNTED] && place_of(directory->path))
        return directory->exists = true;
    if (!looked && look(&walk, &looked) && !looked) // it has become a symlink since
        directory->exists = false;
    return looked;
}

bool place_make_directories(Directory *directory, mode_t mode, uint32_t *made)
{
    int status = 0;
    for (char *end = directory->path; *end;) {
        end = strchrnul(end + 1, '/');
        const char next = *end;
        *end = '\0';
        status = system_stat(AT_FDCWD, directory->path, &(struct stat){0}, 0);
        if (status < 0) {
            status = system_mkdir(directory->path, mode);
            *made += status == 0;
        }
        *end = next;
    }
    return directory->exists = status == 0 || status == -EEXIST;
}
