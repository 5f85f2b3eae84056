#include "tools/launch/preloading.h"

#include "fs/base/log.h"
#include "fs/base/process.h"
#include "fs/run/spool_format.h"

#include <inttypes.h>

#define LIBRARY_NAME "libgcdafs-preload.so"

char *preloading_library(void)
{
    g_autofree char *program = process_link(getpid(), "exe");
    g_autofree char *programs = g_path_get_dirname(program ? program : "/");
    char *path = g_build_filename(programs, "preload", LIBRARY_NAME, NULL);
    if (access(path, R_OK) == 0)
        return path;
    g_free(path);
    path = g_canonicalize_filename(PRELOAD_FROM_BIN "/" LIBRARY_NAME, programs);
    if (access(path, R_OK) == 0)
        return path;
    say("cannot read %s: %s; install gcdafs again", path, g_strerror(errno));
    g_free(path);
    return NULL;
}

static char **with_entry(char **environment, const char *name, const char *entry)
{
    const char *list = g_environ_getenv(environment, name);
    if (list && strstr(list, entry))
        return environment;
    g_autofree char *longer = list && *list ? g_strconcat(list, ":", entry, NULL) : g_strdup(entry);
    return g_environ_setenv(environment, name, longer, TRUE);
}

char **preloading_environment(const char *directory, uint64_t session, const char *label,
                              int *library_fd)
{
    g_autofree char *library = preloading_library();
    *library_fd = -1;
    if (!library)
        return NULL;
    if (strpbrk(library, " :$")) { // LD_PRELOAD has no way to quote these
        *library_fd = open(library, O_RDONLY | O_CLOEXEC);
        g_free(library);
        library = g_strdup_printf("/proc/%d/fd/%d", getpid(), *library_fd);
    }
    g_autofree char *place = g_strdup_printf("%" PRIx64 ":%s", session, directory);
    char **environment = g_environ_setenv(g_get_environ(), SPOOL_VARIABLE, place, TRUE);
    if (label)
        environment = g_environ_setenv(environment, LABEL_VARIABLE, label, TRUE);
    // For programs whose own default options hide the library's.
    environment = with_entry(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
    return with_entry(environment, "LD_PRELOAD", library);
}
