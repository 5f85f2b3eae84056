#include "fs/mount/attachment.h"

#include <poll.h>
#include <sys/sysmacros.h>

#define TABLE_SIZE_MAX (64 * MIB)

dev_t attachment_device(const Home *home)
{
    struct statx top;
    if (statx(AT_FDCWD, home->path, AT_STATX_DONT_SYNC, 0, &top) < 0)
        return 0;
    return makedev(top.stx_dev_major, top.stx_dev_minor);
}

// Both files report their news as an error, which needs no asking.
static bool has_news(int fd)
{
    return poll(&(struct pollfd){.fd = fd}, 1, 0) > 0;
}

bool attachment_is_connected(int fuse_device)
{
    return !has_news(fuse_device);
}

static bool is_missing(const AttachmentWatch *watch)
{
    g_autoptr(GBytes) table = NULL;
    g_autofree char *field =
        g_strdup_printf(" %u:%u /", major(watch->device), minor(watch->device));
    return read_all(watch->table, TABLE_SIZE_MAX, &table) == 0 &&
           !strstr(g_bytes_get_data(table, NULL), field);
}

AttachmentWatch attachment_watch(const Home *home)
{
    AttachmentWatch watch = {open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC), home->device};
    watch.gone = is_missing(&watch);
    return watch;
}

void attachment_watch_clear(AttachmentWatch *watch)
{
    close_fd(&watch->table);
}

bool attachment_is_gone(AttachmentWatch *watch)
{
    if (has_news(watch->table))
        watch->gone = is_missing(watch);
    return watch->gone;
}
