#include "fs/base/home.h"

#include "fs/base/log.h"
#include "merge/base/digest.h"

#include <dirent.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#define LOCK_NAME "lock"
#define LOG_NAME "daemon.log"
#define IGNORE_NAME ".gitignore"

MountState home_mount_state(const char *path)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return MOUNT_NONE;
    bool ours = false;
    struct mntent entry;
    char line[4 * PATH_MAX];
    while (getmntent_r(table, &entry, line, sizeof line))
        if (g_str_equal(entry.mnt_dir, path))
            ours = g_str_equal(entry.mnt_type, "fuse.gcdafs");
    endmntent(table);
    if (!ours)
        return MOUNT_NONE;
    // One abort is a worker that crashed under the request; its successor answers the next.
    struct stat status;
    for (int tries = 0; stat(path, &status) < 0 && tries < 3; tries++)
        if (errno == ENOTCONN)
            return MOUNT_DEAD;
    return MOUNT_LIVE;
}

char *home_mount_above(const char *path)
{
    g_autofree char *existing = g_canonicalize_filename(path, NULL);
    g_autofree char *at = realpath(path, NULL);
    const bool exists = at != NULL;
    for (char *slash; !at && (slash = strrchr(existing, '/')) != existing;) {
        *slash = '\0';
        at = realpath(existing, NULL);
    }
    struct statfs filesystem;
    if (!at || statfs(at, &filesystem) < 0 || filesystem.f_type != FUSE_SUPER_MAGIC ||
        (exists && home_mount_state(at) != MOUNT_NONE))
        return NULL;
    for (char *end = at + strlen(at); end > at; end = strrchr(at, '/')) {
        *end = '\0';
        if (home_mount_state(at) == MOUNT_LIVE)
            return g_steal_pointer(&at);
    }
    return NULL;
}

int home_unmount(const Home *home, bool lazily)
{
    if (umount2(home->path, UMOUNT_NOFOLLOW | (lazily ? MNT_DETACH : 0)) == 0)
        return 0;
    if (errno != EPERM)
        return -errno;
    const char *argv[] = {"fusermount3", lazily ? "-uz" : "-u", "--", home->path, NULL};
    g_autofree char *complaint = NULL;
    int status = -1;
    g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, &complaint,
                 &status, NULL);
    if (status == 0)
        return 0;
    return complaint && strstr(complaint, "busy") ? -EBUSY : -EPERM;
}

static int find_directory(Home *home, const char *typed, bool create)
{
    // A trailing slash would make realpath ask the mount, which may be dead.
    g_autofree char *directory = g_strdup(typed);
    for (size_t end = strlen(directory); end > 1 && directory[end - 1] == '/'; end--)
        directory[end - 1] = '\0';
    home->path = realpath(directory, NULL);
    if (!home->path && errno == ENOENT && create) {
        if (g_mkdir_with_parents(directory, 0777) < 0)
            return fail_errno("cannot create %s", typed);
        home->path = realpath(directory, NULL);
    }
    return home->path ? 0 : fail_errno("%s", typed);
}

static int link_store(Home *home, const char *store)
{
    if (g_mkdir_with_parents(store, 0700) < 0)
        return fail_errno("cannot create the store %s", store);
    g_autofree char *target = realpath(store, NULL);
    if (!target)
        return fail_errno("%s", store);
    struct stat named;
    struct stat present;
    if (fstatat(home->directory, STORE_NAME, &present, 0) == 0) {
        if (stat(target, &named) == 0 && named.st_dev == present.st_dev &&
            named.st_ino == present.st_ino)
            return 0;
        return fail(EEXIST, "%s has another store already, %s/" STORE_NAME "; leave out --store",
                    home->path, home->path);
    }
    unlinkat(home->directory, STORE_NAME, 0); // a link to a store that was moved
    if (symlinkat(target, home->directory, STORE_NAME) < 0)
        return fail_errno("cannot write in %s", home->path);
    home->newly_linked = true;
    return 0;
}

static int open_store(Home *home, HomeOptions options)
{
    if (options.store)
        TRY(link_store(home, options.store));
    else if (options.create && mkdirat(home->directory, STORE_NAME, 0700) < 0 && errno != EEXIST &&
             home->mount == MOUNT_NONE)
        return fail_errno("cannot create the store in %s", home->path);

    home->store = openat(home->directory, STORE_NAME, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (home->store >= 0)
        return 0;
    if (home->mount == MOUNT_LIVE)
        return fail(EACCES,
                    "cannot reach the daemon of %s: only the user who mounted it and root "
                    "can, from the same container",
                    home->path);
    if (errno != ENOENT)
        return fail_errno("cannot open the store %s/" STORE_NAME, home->path);
    if (faccessat(home->directory, STORE_NAME, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return fail(ENOENT,
                    "the store that %s/" STORE_NAME " links to is gone; name it with "
                    "'gcdafs mount --store', or remove the link",
                    home->path);
    return fail(ENOENT, "%s is not a gcdafs directory; 'gcdafs mount' or 'gcdafs run' makes it one",
                home->path);
}

int home_open(Home *home, const char *directory, HomeOptions options)
{
    *home = HOME_INIT;
    g_autofree char *above = options.create ? home_mount_above(directory) : NULL;
    if (above)
        return fail(EINVAL, "%s lies in the gcdafs mount %s, and cannot have a store of its own",
                    directory, above);
    TRY(find_directory(home, directory, options.create));
    home->mount = home_mount_state(home->path);
    if (home->mount == MOUNT_DEAD && !options.clear_dead)
        return fail(ENOTCONN, "the daemon of %s has died; 'gcdafs mount %s' recovers its data",
                    home->path, shell_word(home->path).text);
    if (home->mount == MOUNT_DEAD) {
        if (home_unmount(home, true) < 0)
            return fail(EPERM, "cannot detach the dead mount on %s; as root, run 'umount -l %s'",
                        home->path, home->path);
        say("recovering %s, whose daemon died", home->path);
    }
    // To open a mount for listing would start a search for notes.
    const int access = home->mount == MOUNT_LIVE ? O_PATH : O_RDONLY;
    home->directory = open(home->path, access | O_DIRECTORY | O_CLOEXEC);
    if (home->directory < 0)
        return fail_errno("%s", home->path);
    if (options.accept)
        TRY(options.accept(home));
    return open_store(home, options);
}

void home_close(Home *home)
{
    close_fd(&home->lock);
    close_fd(&home->store);
    close_fd(&home->directory);
    g_clear_pointer(&home->path, free);
}

int home_check_owner(const Home *home)
{
    struct stat store;
    if (fstat(home->store, &store) < 0)
        return fail_errno("%s/" STORE_NAME, home->path);
    // Its owner could plant anything in it, and could not open the files that we would leave.
    if (store.st_uid != geteuid())
        return fail(EPERM, "the store of %s belongs to user %u; run gcdafs as that user",
                    home->path, store.st_uid);
    if (store.st_mode & (S_IRWXG | S_IRWXO) && fchmod(home->store, S_IRWXU) < 0)
        return fail_errno("cannot make the store of %s private", home->path);
    return 0;
}

// Otherwise `git add -A` would take the store, and `git clean -fd` would remove it. The store works
// without this file, so a failure is left for the next opening to make up.
static void hide_from_git(const Home *home)
{
    auto_fd fd = openat(home->store, IGNORE_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && write_all(fd, span_of_text("*\n"), 0) < 0)
        unlinkat(home->store, IGNORE_NAME, 0);
}

int home_lock(Home *home)
{
    TRY(home_check_owner(home));
    auto_fd lock = openat(home->store, LOCK_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (lock < 0)
        return fail_errno("cannot write in the store of %s", home->path);
    if (flock(lock, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK ? -EWOULDBLOCK
                                    : fail_errno("cannot lock the store of %s", home->path);
    home->lock = steal_fd(&lock);
    hide_from_git(home);
    return 0;
}

void home_keep_at_rest(Home *home)
{
    home->lock = openat(home->store, LOCK_NAME, O_RDONLY | O_CLOEXEC);
    if (flock(home->lock, LOCK_SH | LOCK_NB) < 0)
        close_fd(&home->lock);
}

int home_await_release(const Home *home)
{
    auto_fd lock = openat(home->store, LOCK_NAME, O_RDONLY | O_CLOEXEC);
    if (lock < 0 || TEMP_FAILURE_RETRY(flock(lock, LOCK_SH)) < 0)
        return fail_errno("cannot wait for the daemon of %s", home->path);
    return 0;
}

void home_leave_terminal(const Home *home)
{
    auto_fd nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    log_to_file(home->store, LOG_NAME);
}

uint64_t home_identity(const Home *home)
{
    struct stat lock;
    g_autoptr(GBytes) boot = NULL;
    if (fstat(home->lock, &lock) < 0 ||
        read_file_at(AT_FDCWD, "/proc/sys/kernel/random/boot_id", PATH_MAX, &boot) < 0)
        return random_id();
    return file_signature(&lock) ^ lock.st_dev ^ fingerprint_of(span_of_bytes(boot));
}
