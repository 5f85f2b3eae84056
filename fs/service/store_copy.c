#include "fs/service/store_copy.h"

#include "fs/base/log.h"

#include <dirent.h>
#include <sys/sendfile.h>

static bool refuses_writing(const Home *home, const char *name)
{
    return faccessat(home->store, name, W_OK, AT_EACCESS) < 0 && errno != ENOENT;
}

bool store_is_writable(const Home *home)
{
    return !refuses_writing(home, ".") && !refuses_writing(home, "store.db");
}

static int copy_file(int from_directory, int to_directory, const char *name)
{
    auto_fd from = openat(from_directory, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    auto_fd to = from < 0 ? -1 : openat(to_directory, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    ssize_t sent = to < 0 ? -1 : 1;
    while (sent > 0)
        sent = sendfile(to, from, NULL, 64 * MIB);
    return sent < 0 ? -errno : 0;
}

int store_copy_make(Home *home, char **copy)
{
    g_autoptr(GError) error = NULL;
    *copy = g_dir_make_tmp("gcdafs-store-XXXXXX", &error);
    if (!*copy)
        return fail(EIO, "cannot copy the read-only store of %s: %s", home->path, error->message);
    auto_fd original = home->store;
    home->store = open(*copy, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(GPtrArray) entries = NULL;
    int status = list_directory(original, &entries);
    for (guint i = 0; status == 0 && i < entries->len; i++) {
        const DirectoryEntry *entry = entries->pdata[i];
        if (entry->type == DT_REG)
            status = copy_file(original, home->store, entry->name);
    }
    return status < 0 ? fail(-status, "cannot copy the read-only store of %s to %s: %s", home->path,
                             *copy, strerror(-status))
                      : 0;
}

void store_copy_remove(const Home *home, char *copy)
{
    empty_directory(home->store);
    rmdir(copy);
    g_free(copy);
}
