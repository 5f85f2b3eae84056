#include "fs/base/outside.h"

#include "merge/base/names.h"

#include <limits.h>
#include <linux/magic.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

enum { SYMLINKS_MAX = 40 };

static _Thread_local bool is_forbidden;

void outside_forbid(bool forbidden)
{
    is_forbidden = forbidden;
}

void outside_assert_allowed(void)
{
    g_assert(!is_forbidden);
}

static bool is_trusted(User user)
{
    return user.uid == 0 || user.uid == geteuid();
}

// Supplementary groups are not known, so a bit that only they would grant is not granted; and where
// the group is denied what others may, they could be what denies it.
static bool permits(User user, const struct statx *status, unsigned bit)
{
    const unsigned mode = status->stx_mode;
    if (is_trusted(user))
        return true;
    if (status->stx_uid == user.uid)
        return mode >> 6 & bit;
    return mode >> 3 & (status->stx_gid == user.gid ? bit : mode & bit);
}

static int examine(const Home *home, int directory, const char *name, struct statx *status)
{
    const int flags = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC;
    if (statx(directory, name, flags, STATX_TYPE | STATX_MODE | STATX_UID | STATX_GID, status) < 0)
        return -errno;
    const dev_t device = makedev(status->stx_dev_major, status->stx_dev_minor);
    return home->device && device == home->device ? -EDEADLK : 0;
}

bool outside_is_our_mount(const Home *home, int directory, const char *name)
{
    outside_assert_allowed();
    struct statx status;
    return examine(home, directory, name, &status) == -EDEADLK;
}

typedef struct {
    int fd; // O_PATH, of `reached`
    GString *reached;
    char *rest;
} PathWalk;

static void walk_clear(PathWalk *walk)
{
    close_fd(&walk->fd);
    g_string_free(walk->reached, TRUE);
    g_free(walk->rest);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PathWalk, walk_clear)

static void move_to(PathWalk *walk, int fd)
{
    close_fd(&walk->fd);
    walk->fd = fd;
}

static int follow(PathWalk *walk, int link, const char *after)
{
    // A link such as /proc/self/cwd would lead to what is ours, not to what the writer meant.
    struct statfs filesystem;
    if (fstatfs(link, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC)
        return -ENOENT;
    char target[PATH_MAX] = {0};
    if (readlinkat(link, "", target, sizeof target - 1) < 0)
        return -errno;
    g_autofree const char *old = walk->rest;
    walk->rest = g_strconcat(target, after, NULL);
    (void)old;
    if (*target == '/') {
        g_string_truncate(walk->reached, 0);
        move_to(walk, open("/", O_PATH | O_CLOEXEC));
    }
    return 0;
}

static void extend_reached(PathWalk *walk, const char *name)
{
    const char *slash = strrchr(walk->reached->str, '/');
    if (g_str_equal(name, ".."))
        g_string_truncate(walk->reached, slash ? (gsize)(slash - walk->reached->str) : 0);
    else if (!g_str_equal(name, "."))
        g_string_append_printf(walk->reached, "/%s", name);
}

// Goes one component at a time, so that each is checked and none can be swapped meanwhile.
static int walk_path(const Home *home, User user, PathWalk *walk, struct statx *status)
{
    int links = 0;
    for (const char *at = walk->rest; *(at += strspn(at, "/"));) {
        g_autofree char *name = g_strndup(at, strcspn(at, "/"));
        at += strlen(name);
        auto_fd next = openat(walk->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (next < 0)
            return -errno;
        TRY(examine(home, next, "", status));
        if (S_ISLNK(status->stx_mode)) {
            TRY(++links > SYMLINKS_MAX ? -ELOOP : follow(walk, next, at));
            at = walk->rest;
            continue;
        }
        if (!permits(user, status, S_ISDIR(status->stx_mode) ? S_IXOTH : S_IROTH))
            return -EACCES;
        extend_reached(walk, name);
        move_to(walk, steal_fd(&next));
    }
    return 0;
}

static PathWalk walk_start(const char *path)
{
    outside_assert_allowed();
    return (PathWalk){open("/", O_PATH | O_CLOEXEC), g_string_new(NULL), g_strdup(path)};
}

int outside_open_directory(const Home *home, User user, const char *path, char **resolved)
{
    g_auto(PathWalk) walk = walk_start(path);
    struct statx last = {.stx_mode = S_IFDIR};
    TRY(walk_path(home, user, &walk, &last));
    if (S_ISREG(last.stx_mode))
        return -ENOTDIR;
    *resolved = g_strdup(walk.reached->len ? walk.reached->str : "/");
    return steal_fd(&walk.fd);
}

// With no rights to check and no mount of ours to avoid, the kernel can walk the path.
static bool needs_no_walk(const Home *home, User user, const char *path)
{
    outside_assert_allowed();
    return is_trusted(user) && !home->device && *path == '/';
}

static int stat_regular(const char *path, struct stat *status)
{
    return stat(path, status) < 0 ? -errno : S_ISREG(status->st_mode) ? 0 : -EINVAL;
}

// Gives -EAGAIN if it takes a walk after all. It looks first, as opening a device can have effects.
static int open_at_once(const char *path, struct stat *status)
{
    TRY(stat_regular(path, status));
    auto_fd fd =
        open_without_symlinks(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return fd >= 0 && fstat(fd, status) == 0 && S_ISREG(status->st_mode) ? steal_fd(&fd) : -EAGAIN;
}

int outside_open(const Home *home, User user, const char *path, struct stat *status,
                 char **resolved)
{
    const int at_once = needs_no_walk(home, user, path) ? open_at_once(path, status) : -EAGAIN;
    if (at_once >= 0 && resolved)
        *resolved = g_canonicalize_filename(path + strspn(path, "/"), "/");
    if (at_once != -EAGAIN)
        return at_once;
    g_auto(PathWalk) walk = walk_start(path);
    struct statx last = {0};
    TRY(walk_path(home, user, &walk, &last));
    if (!S_ISREG(last.stx_mode))
        return -EINVAL;
    g_autofree char *again = g_strdup_printf("/proc/self/fd/%d", walk.fd);
    auto_fd fd = open(again, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, status) < 0)
        return -errno;
    if (resolved)
        *resolved = g_strdup(walk.reached->str);
    return steal_fd(&fd);
}

int outside_examine(const Home *home, User user, const char *path, struct stat *status)
{
    if (needs_no_walk(home, user, path))
        return stat_regular(path, status);
    auto_fd fd = outside_open(home, user, path, status, NULL);
    return MIN(fd, 0);
}

uint64_t outside_signature(const Home *home, User user, const char *resolved)
{
    struct stat status;
    if (needs_no_walk(home, user, resolved))
        return stat_regular(resolved, &status) == 0 ? file_signature(&status) : 0;
    if (is_trusted(user) && !path_below(resolved, home->path)) {
        // A directory on the way may have become a symlink since, and lead into our mount.
        auto_fd direct = open_without_symlinks(AT_FDCWD, resolved, O_PATH | O_CLOEXEC);
        if (direct >= 0 || direct == -ENOENT)
            return direct >= 0 && fstat(direct, &status) == 0 ? file_signature(&status) : 0;
    }
    return outside_examine(home, user, resolved, &status) == 0 ? file_signature(&status) : 0;
}
