#include "tools/preload/preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

Setting the_setting;

char *find_variable(const char *name)
{
    const size_t length = strlen(name);
    for (char **entry = environ; length && entry && *entry; entry++)
        if (**entry == *name && strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

// Copies, because programs change their environment and overwrite it with a process title.
static void read_environment(Setting *own)
{
    const char *at = find_variable(SPOOL_VARIABLE);
    for (; at && *at && *at != ':'; at++)
        own->session = own->session << 4 | (uint64_t)(*at <= '9' ? *at - '0' : *at - 'a' + 10);
    if (!at || !*at || at[1] != '/' || strlen(at) >= PATH_MAX)
        return;
    own->directory_length = strlen(at + 1);
    own->directory = memcpy(own->texts, at + 1, own->directory_length);
    own->label = own->texts + own->directory_length + 1;
    const char *label = find_variable("GCDAFS_LABEL");
    if (label)
        memcpy(own->texts + own->directory_length + 1, label, strnlen(label, SPOOL_TEXT_MAX - 1));
}

// All at once and early: dlsym is not safe in a signal handler, and it clears dlerror().
__attribute__((constructor)) void setting_start(void)
{
    if (the_setting.started)
        return;
    const int saved_errno = errno;
#define FIND_NEXT(Result, name, parameters, arguments) \
    *(void **)&the_setting.next.name = dlsym(RTLD_NEXT, #name);
    EACH_OTHER_CALL(FIND_NEXT)
    EACH_PATH_CALL(FIND_NEXT)
    dlerror();
    read_environment(&the_setting);
    the_setting.started = true;
    errno = saved_errno;
}

int open_in_store(const char *name, int flags)
{
    static const char store[] = "/.gcdafs/";
    char path[PATH_MAX];
    const Setting *own = setting();
    if (!own->directory || own->directory_length + sizeof store + strlen(name) > sizeof path)
        return -1;
    stpcpy(stpcpy(stpcpy(path, own->directory), store), name);
    return own->next.open64(path, flags | O_CLOEXEC | O_NOFOLLOW, 0600);
}

// ASan refuses to start behind a preloaded library. This holds even if ASAN_OPTIONS is replaced.
HOOK(const char *, __asan_default_options, (void))
{
    return "verify_asan_link_order=0";
}
