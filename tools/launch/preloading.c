#include "tools/launch/preloading.h"

#include "fs/base/log.h"
#include "fs/base/process.h"
#include "fs/run/spool_format.h"

#include <dlfcn.h>
#include <inttypes.h>

static char *find_library(void)
{
    g_autofree char *program = process_link(getpid(), "exe");
    g_autofree char *programs = g_path_get_dirname(program ? program : "/");
    char *path = g_build_filename(programs, "preload", PRELOAD_LIBRARY_NAME, NULL);
    if (access(path, R_OK) == 0)
        return path;
    g_free(path);
    path = g_canonicalize_filename(PRELOAD_FROM_BIN "/" PRELOAD_LIBRARY_NAME, programs);
    if (access(path, R_OK) == 0)
        return path;
    say("cannot read %s: %s; install gcdafs again", path, g_strerror(errno));
    g_free(path);
    return NULL;
}

uint64_t preloading_leave(void)
{
    static uint64_t session;
    EntryLeave *leave = session ? NULL : dlsym(RTLD_DEFAULT, ENTRY_LEAVE);
    if (leave)
        session = leave();
    return session;
}

int preloading_load(Preloading *preloading)
{
    g_autofree char *library = find_library();
    if (!library)
        return -ENOENT;
    if (strpbrk(library, " :$")) { // LD_PRELOAD has no way to quote these
        preloading->fd = open(library, O_RDONLY | O_CLOEXEC);
        g_free(library);
        library = g_strdup_printf("/proc/%d/fd/%d", getpid(), preloading->fd);
    }
    void *loaded = dlopen(library, RTLD_LAZY);
    preloading->execute = loaded ? dlsym(loaded, ENTRY_EXECUTE) : NULL;
    preloading->take = loaded ? dlsym(loaded, ENTRY_TAKE) : NULL;
    preloading->name = g_steal_pointer(&library);
    return preloading->execute && preloading->take
               ? 0
               : fail(ENOEXEC, "%s; install gcdafs again", dlerror());
}

void preloading_clear(Preloading *preloading)
{
    close_fd(&preloading->fd);
    g_free(preloading->name);
}

char *preloading_variable(const char *directory, size_t home_length, bool mounted, uint64_t session,
                          const char *spool)
{
    char flags[FLAG_COUNT + 1] = {0};
    memset(flags, '-', FLAG_COUNT);
    if (mounted)
        flags[FLAG_MOUNTED] = FLAG_LETTERS[FLAG_MOUNTED];
    const unsigned last_process = preloading_leave() ? 0 : (unsigned)getpid();
    return g_strdup_printf("%s:%" PRIx64 ":%zx:%x:%s:%s", flags, session, home_length, last_process,
                           spool ? spool : "", directory);
}
