// The lock that runtimes and gcov take on a .gcda file.
#include "fs/mirror/mirror_private.h"

#include "fs/base/outside.h"

// A program that dumps or reads holds it for a moment, though longer on a busy machine. One that is
// stopped or asleep may hold it for good.
#define PATIENCE_IF_WORKING (5 * NS_PER_SECOND)
#define PATIENCE_IF_UNKNOWN (NS_PER_SECOND / 4)
#define PATIENCE_IF_RESTING (NS_PER_SECOND / 20)

static int64_t patience_with_holder(int fd, struct flock lock)
{
    if (fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_pid <= 0)
        return PATIENCE_IF_UNKNOWN;
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", lock.l_pid);
    g_autoptr(GBytes) bytes = NULL;
    const char *name_end = read_file_at(AT_FDCWD, path, MIB, &bytes) == 0
                               ? strrchr(g_bytes_get_data(bytes, NULL), ')')
                               : NULL;
    if (!name_end)
        return PATIENCE_IF_UNKNOWN;
    return g_str_has_prefix(name_end, ") R") || g_str_has_prefix(name_end, ") D")
               ? PATIENCE_IF_WORKING
               : PATIENCE_IF_RESTING;
}

int mirror_lock(int fd, short type)
{
    outside_assert_allowed();
    const struct flock lock = {.l_type = type};
    for (int64_t start = 0, last_work = 0; fcntl(fd, F_OFD_SETLK, &lock) < 0 && errno == EAGAIN;) {
        const int64_t patience = patience_with_holder(fd, lock);
        start = start ? start : now();
        last_work = !last_work || patience == PATIENCE_IF_WORKING ? now() : last_work;
        if (now() - last_work > patience || now() - start > PATIENCE_IF_WORKING)
            return -EBUSY;
        g_usleep(200);
    }
    return 0;
}

int mirror_open_locked(Engine *engine, const char *path, int flags)
{
    auto_fd fd = open_below(engine_home(engine)->directory, path, flags | O_NONBLOCK | O_CLOEXEC);
    TRY(fd);
    const short type = (flags & O_ACCMODE) == O_RDONLY ? F_RDLCK : F_WRLCK;
    if (fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = type}) == 0 || errno != EAGAIN)
        return steal_fd(&fd);
    engine_step_out(engine);
    const int status = mirror_lock(fd, type);
    engine_step_in(engine);
    return status < 0 ? status : steal_fd(&fd);
}
