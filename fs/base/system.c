#include "fs/base/system.h"

#include "merge/base/names.h"

#include <dirent.h>
#include <linux/openat2.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

void close_all_but(const int *kept, size_t count)
{
    int highest = -1;
    for (size_t i = 0; i < count; i++)
        highest = MAX(highest, kept[i]);
    for (int fd = 0; fd < highest; fd++) {
        bool keep = false;
        for (size_t i = 0; i < count; i++)
            keep |= kept[i] == fd;
        if (!keep)
            close(fd);
    }
    closefrom(highest + 1);
}

int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time_of(time);
}

uint64_t file_signature(const struct stat *status)
{
    const uint64_t parts[] = {status->st_ino, (uint64_t)status->st_size,
                              (uint64_t)time_of(status->st_mtim),
                              (uint64_t)time_of(status->st_ctim)};
    uint64_t signature = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        signature = (signature ^ parts[i]) * UINT64_C(0x9e3779b97f4a7c15);
        signature ^= signature >> 32;
    }
    return signature ? signature : 1;
}

uint64_t random_id(void)
{
    uint64_t id;
    if (getentropy(&id, sizeof id) < 0)
        g_error("getentropy: %s", strerror(errno));
    return id;
}

int read_all(int fd, size_t limit, GBytes **bytes)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    if ((size_t)status.st_size > limit)
        return -EFBIG;
    g_autofree uint8_t *data = NULL;
    size_t size = 0;
    // Files in /proc have no size, and others may grow meanwhile.
    for (size_t room = status.st_size ? (size_t)status.st_size + 1 : 8192;; room *= 2) {
        uint8_t *larger = g_try_realloc(data, room);
        if (!larger)
            return -ENOMEM;
        data = larger;
        prefer_large_pages(data, room);
        for (ssize_t got = 1; size < room; size += (size_t)got) {
            if (got == 0 || (size && size == (size_t)status.st_size)) {
                data[size] = '\0';
                *bytes = g_bytes_new_take(g_steal_pointer(&data), size);
                return 0;
            }
            got = TEMP_FAILURE_RETRY(pread(fd, data + size, room - size, (off_t)size));
            if (got < 0)
                return -errno;
        }
        if (size > limit)
            return -EFBIG;
    }
}

int read_file_at(int directory, const char *path, size_t limit, GBytes **bytes)
{
    auto_fd fd = openat(directory, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? -errno : read_all(fd, limit, bytes);
}

int write_all(int fd, Span bytes, off_t offset)
{
    for (size_t done = 0; done < bytes.size;) {
        const ssize_t wrote = TEMP_FAILURE_RETRY(
            pwrite(fd, bytes.data + done, bytes.size - done, offset + (off_t)done));
        if (wrote <= 0)
            return wrote ? -errno : -EIO;
        done += (size_t)wrote;
    }
    return 0;
}

static int by_name(gconstpointer a, gconstpointer b)
{
    return strcmp((*(DirectoryEntry *const *)a)->name, (*(DirectoryEntry *const *)b)->name);
}

int list_directory(int directory, GPtrArray **entries)
{
    return list_directory_filtered(directory, NULL, entries);
}

int list_directory_filtered(int directory, bool (*is_wanted)(const char *name), GPtrArray **entries)
{
    auto_fd fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream)
        return -errno;
    steal_fd(&fd);
    g_autoptr(GPtrArray) listed = g_ptr_array_new_with_free_func(g_free);
    for (const struct dirent *found; (errno = 0, found = readdir(stream));) {
        if (g_str_equal(found->d_name, ".") || g_str_equal(found->d_name, "..") ||
            (is_wanted && found->d_type == DT_REG && !is_wanted(found->d_name)))
            continue;
        const size_t size = strlen(found->d_name) + 1;
        DirectoryEntry *entry = g_malloc(sizeof *entry + size);
        memcpy(entry->name, found->d_name, size);
        entry->type = found->d_type;
        struct stat status;
        if (entry->type == DT_UNKNOWN)
            entry->type = fstatat(directory, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0
                              ? (unsigned char)IFTODT(status.st_mode)
                              : DT_WHT;
        g_ptr_array_add(listed, entry);
    }
    const int status = -errno;
    closedir(stream);
    TRY(status);
    g_ptr_array_sort(listed, by_name);
    *entries = g_steal_pointer(&listed);
    return 0;
}

void empty_directory(int directory)
{
    g_autoptr(GPtrArray) entries = NULL;
    if (list_directory(directory, &entries) < 0 || !entries)
        return;
    FOR_EACH (const DirectoryEntry, entry, entries) {
        auto_fd below = openat(directory, entry->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (entry->type == DT_DIR)
            empty_directory(below);
        unlinkat(directory, entry->name, entry->type == DT_DIR ? AT_REMOVEDIR : 0);
    }
}

int open_without_symlinks(int directory, const char *path, int flags)
{
    const struct open_how how = {.flags = (unsigned)flags, .resolve = RESOLVE_NO_SYMLINKS};
    static atomic_bool is_missing;
    if (is_missing)
        return -ENOSYS;
    const int fd = (int)syscall(SYS_openat2, directory, path, &how, sizeof how);
    if (fd < 0 && errno == ENOSYS)
        is_missing = true;
    return fd < 0 ? -errno : fd;
}

int open_parent(int directory, const char *path, bool create)
{
    const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    g_autofree char *above = g_path_get_dirname(path);
    const int at_once = open_without_symlinks(directory, above, flags);
    if (at_once >= 0)
        return at_once;
    auto_fd current = fcntl(directory, F_DUPFD_CLOEXEC, 0);
    for (const char *slash; current >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
        g_autofree char *name = g_strndup(path, (size_t)(slash - path));
        int next = openat(current, name, flags);
        if (next < 0 && errno == ENOENT && create &&
            (mkdirat(current, name, 0777) == 0 || errno == EEXIST))
            next = openat(current, name, flags);
        if (next < 0)
            return -errno;
        close(current);
        current = next;
    }
    return current < 0 ? -errno : steal_fd(&current);
}

int open_below(int directory, const char *path, int flags)
{
    const int at_once = flags & O_CREAT ? -1 : open_without_symlinks(directory, path, flags);
    if (at_once >= 0)
        return at_once;
    auto_fd parent = open_parent(directory, path, flags & O_CREAT);
    TRY(parent);
    const int fd = openat(parent, last_component(path), flags | O_NOFOLLOW, 0666);
    return fd < 0 ? -errno : fd;
}
