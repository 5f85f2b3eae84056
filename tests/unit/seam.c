#include "tests/unit/seam.h"

#include "fs/base/system.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <time.h>

#define SECTOR ((size_t)512)

// It stays open, so that its number is not used again and it can be read once deleted.
typedef struct {
    uint64_t number;
    int fd;
    GBytes *synced;    // of a file
    GHashTable *names; // of a directory, as synced: name -> Tracked
} Tracked;

static struct {
    GRecMutex lock;
    GHashTable *trackeds;
    Tracked *top; // NULL while stopped
    SeamHook *hook;
    void *context;
    uint64_t calls;
    bool paused;
    bool inside; // the calls are the seam's own
    atomic_bool rebooted, syncs_held;
    _Atomic int64_t time; // 0 while the real clock shows
    sem_t sync_waits, sync_may_go;
} seam;

static GHashTable *names_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void tracked_free(void *data)
{
    Tracked *tracked = data;
    close(tracked->fd);
    g_bytes_unref(tracked->synced);
    g_clear_pointer(&tracked->names, g_hash_table_unref);
    g_free(tracked);
}

static Tracked *tracked_at(int directory, const char *path)
{
    struct stat status;
    g_assert(fstatat(directory, path, &status, 0) == 0);
    Tracked *tracked = g_hash_table_lookup(seam.trackeds, &(uint64_t){status.st_ino});
    if (!tracked) {
        tracked = g_new(Tracked, 1);
        *tracked = (Tracked){status.st_ino, openat(directory, path, O_RDONLY), g_bytes_new(NULL, 0),
                             S_ISDIR(status.st_mode) ? names_new() : NULL};
        g_hash_table_insert(seam.trackeds, &tracked->number, tracked);
    }
    return tracked;
}

static GHashTable *present_names(const Tracked *directory)
{
    g_autoptr(GPtrArray) entries = NULL;
    g_assert(list_directory(directory->fd, &entries) == 0);
    GHashTable *names = names_new();
    FOR_EACH (const DirectoryEntry, entry, entries)
        g_hash_table_insert(names, g_strdup(entry->name), tracked_at(directory->fd, entry->name));
    return names;
}

static void sync_tracked(Tracked *tracked, bool below)
{
    if (!tracked->names) {
        g_bytes_unref(tracked->synced);
        g_assert(read_all(tracked->fd, SIZE_MAX, &tracked->synced) == 0);
        return;
    }
    g_hash_table_unref(tracked->names);
    tracked->names = present_names(tracked);
    FOR_EACH_VALUE (Tracked, child, tracked->names)
        if (below)
            sync_tracked(child, true);
}

static void copy_file(const Tracked *tracked, const char *to, GRand *random)
{
    g_autoptr(GBytes) present = NULL;
    struct stat status;
    g_assert(read_all(tracked->fd, SIZE_MAX, &present) == 0 && fstat(tracked->fd, &status) == 0);
    const Span versions[] = {span_of_bytes(tracked->synced), span_of_bytes(present)};
    const double share_new = random ? g_rand_int_range(random, 0, 5) / 4.0 : 1;
    const size_t size = versions[!random || g_rand_double(random) < share_new].size;
    g_autofree uint8_t *mixed = g_malloc0(size + 1);
    for (size_t at = 0; at < size; at += SECTOR) {
        const Span version = versions[!random || g_rand_double(random) < share_new];
        if (at < version.size)
            memcpy(mixed + at, version.data + at, MIN(SECTOR, MIN(size, version.size) - at));
    }
    auto_fd fd = open(to, O_WRONLY | O_CREAT | O_EXCL, status.st_mode & ALLPERMS);
    size_t used = size; // a journal is mostly room that it has not used yet
    while (used > SECTOR && memcmp(mixed + used - SECTOR, (const uint8_t[SECTOR]){0}, SECTOR) == 0)
        used -= SECTOR;
    g_assert(write_all(fd, (Span){mixed, used}, 0) == 0 && ftruncate(fd, (off_t)size) == 0);
    futimens(fd, (const struct timespec[]){status.st_atim, status.st_mtim});
}

static void copy_tracked(const Tracked *tracked, const char *to, GRand *random)
{
    if (!tracked->names) {
        copy_file(tracked, to, random);
        return;
    }
    g_assert(mkdir(to, 0700) == 0);
    g_autoptr(GHashTable) present = present_names(tracked);
    GHashTable *const versions[] = {tracked->names, present};
    for (int v = 0; v < 2; v++) {
        GHashTableIter names;
        g_hash_table_iter_init(&names, versions[v]);
        for (void *name; g_hash_table_iter_next(&names, &name, NULL);) {
            if (v == 0 && g_hash_table_contains(present, name))
                continue;
            const Tracked *child =
                g_hash_table_lookup(versions[!random || g_rand_boolean(random)], name);
            g_autofree char *path = g_build_filename(to, name, NULL);
            if (child)
                copy_tracked(child, path, random);
        }
    }
}

// Returns what `leave` needs.
static bool enter(void)
{
    g_rec_mutex_lock(&seam.lock);
    const bool nested = seam.inside;
    seam.inside = true;
    return nested;
}

static long leave(bool nested, long result)
{
    const int error = errno;
    seam.inside = nested;
    g_rec_mutex_unlock(&seam.lock);
    errno = error;
    return result;
}

void seam_start(const char *directory, SeamHook *hook, void *context)
{
    const bool nested = enter();
    seam.trackeds = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, tracked_free);
    seam.top = tracked_at(AT_FDCWD, directory);
    sync_tracked(seam.top, true);
    seam.calls = 0;
    seam_set_hook(hook, context);
    leave(nested, 0);
}

void seam_set_hook(SeamHook *hook, void *context)
{
    const bool nested = enter();
    seam.hook = hook;
    seam.context = context;
    leave(nested, 0);
}

uint64_t seam_stop(void)
{
    const bool nested = enter();
    seam.top = NULL;
    g_clear_pointer(&seam.trackeds, g_hash_table_unref);
    return (uint64_t)leave(nested, (long)seam.calls);
}

void seam_pause(bool paused)
{
    const bool nested = enter();
    seam.paused = paused;
    leave(nested, 0);
}

void seam_copy(const char *to, GRand *random)
{
    const bool nested = enter();
    copy_tracked(seam.top, to, random);
    leave(nested, 0);
}

void seam_pretend_reboot(bool rebooted)
{
    seam.rebooted = rebooted;
}

void seam_set_time(int64_t time)
{
    seam.time = time;
}

void seam_hold_syncs(bool held)
{
    if (held) {
        sem_init(&seam.sync_waits, 0, 0);
        sem_init(&seam.sync_may_go, 0, 0);
    }
    seam.syncs_held = held;
    if (!held)
        sem_post(&seam.sync_may_go);
}

void seam_await_held_sync(void)
{
    sem_wait(&seam.sync_waits);
}

static bool is_refused(bool nested)
{
    if (nested || !seam.top || seam.paused)
        return false;
    seam.calls++;
    const int error = seam.hook ? seam.hook(seam.calls, seam.context) : 0;
    if (error)
        errno = error;
    return error != 0;
}

static long call(long number, long a, long b, long c, long d)
{
    const bool nested = enter();
    return leave(nested, is_refused(nested) ? -1 : syscall(number, a, b, c, d, 0L));
}

static int sync_file(int fd, bool everything)
{
    if (seam.syncs_held) {
        sem_post(&seam.sync_waits);
        sem_wait(&seam.sync_may_go);
    }
    const bool nested = enter();
    if (is_refused(nested))
        return (int)leave(nested, -1);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    if (seam.top)
        sync_tracked(everything ? seam.top : tracked_at(AT_FDCWD, path), everything);
    return (int)leave(nested, 0);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    const bool nested = enter();
    const bool refused = is_refused(nested);
    const int error = errno;
    const long wrote = syscall(SYS_pwrite64, fd, data, refused ? size / 2 : size, offset);
    if (refused) // and yet half of it is written
        errno = error;
    return leave(nested, refused ? -1 : wrote);
}

ssize_t pread(int fd, void *data, size_t size, off_t offset)
{
    return call(SYS_pread64, fd, (long)data, (long)size, offset);
}

int openat(int directory, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return (int)call(SYS_openat, directory, (long)path, flags, mode);
}

int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return openat(AT_FDCWD, path, flags, mode);
}

int ftruncate(int fd, off_t size)
{
    return (int)call(SYS_ftruncate, fd, size, 0, 0);
}

int fallocate(int fd, int mode, off_t offset, off_t size)
{
    return (int)call(SYS_fallocate, fd, mode, offset, size);
}

int unlinkat(int directory, const char *path, int flags)
{
    return (int)call(SYS_unlinkat, directory, (long)path, flags, 0);
}

int unlink(const char *path)
{
    return unlinkat(AT_FDCWD, path, 0);
}

int mkdirat(int directory, const char *path, mode_t mode)
{
    return (int)call(SYS_mkdirat, directory, (long)path, mode, 0);
}

int renameat(int directory, const char *path, int new_directory, const char *new_path)
{
    return (int)call(SYS_renameat2, directory, (long)path, new_directory, (long)new_path);
}

int fsync(int fd)
{
    return sync_file(fd, false);
}

int fdatasync(int fd)
{
    return sync_file(fd, false);
}

int syncfs(int fd)
{
    return sync_file(fd, true);
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    const int64_t set = seam.time;
    if (!set || clock != CLOCK_REALTIME)
        return (int)syscall(SYS_clock_gettime, clock, time);
    *time = timespec_of(set);
    return 0;
}

int sysinfo(struct sysinfo *machine)
{
    const int result = (int)syscall(SYS_sysinfo, machine);
    if (seam.rebooted)
        machine->uptime = 0;
    return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
