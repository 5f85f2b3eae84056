#include "fs/mount/fuse_options.h"

#include "fs/base/log.h"

#define SLOPPY "sloppy"

// Any filesystem must take these, but libfuse knows few of them. They would change nothing here:
// the mount keeps no access times or inode versions, and has no mandatory locks.
static bool has_no_effect(const char *option)
{
    static const char *const options[] = {
        "atime",       "diratime",      "nodiratime", "relatime",   "norelatime",
        "strictatime", "nostrictatime", "lazytime",   "nolazytime", "iversion",
        "noiversion",  "mand",          "nomand",     "silent",     "loud",
        "symfollow",   "defaults",      SLOPPY,       "",           NULL};
    return g_strv_contains(options, option);
}

static int collect(void *options, const char *option, int key, struct fuse_args *rest)
{
    (void)key, (void)rest;
    g_ptr_array_add(options, g_strdup(option));
    return 0;
}

static GPtrArray *split(const char *list)
{
    GPtrArray *options = g_ptr_array_new_with_free_func(g_free);
    struct fuse_args arguments =
        FUSE_ARGS_INIT(3, ((char *[]){(char *)"gcdafs", (char *)"-o", (char *)list}));
    fuse_opt_parse(&arguments, options, NULL, collect);
    fuse_opt_free_args(&arguments);
    return options;
}

static struct fuse_session *new_session(const char *list)
{
    struct fuse_args arguments =
        FUSE_ARGS_INIT(3, ((char *[]){(char *)"gcdafs", (char *)"-o", (char *)list}));
    struct fuse_session *session = fuse_session_new(&arguments, &fuse_ops, sizeof fuse_ops, NULL);
    fuse_opt_free_args(&arguments);
    return session;
}

// libfuse has no list to ask, and names on stderr what it refuses.
static bool is_known(const char *option)
{
    g_autofree char *list = NULL;
    fuse_opt_add_opt_escaped(&list, option);
    struct fuse_session *session = new_session(list);
    if (session)
        fuse_session_destroy(session);
    return session != NULL;
}

struct fuse_session *fuse_options_new_session(const char *list, bool allow_other)
{
    g_autoptr(GPtrArray) options = split(list ? list : "");
    const bool sloppy = g_ptr_array_find_with_equal_func(options, SLOPPY, g_str_equal, NULL);
    g_autofree char *passed = NULL;
    fuse_opt_add_opt(&passed, "fsname=gcdafs,subtype=gcdafs");
    if (allow_other)
        fuse_opt_add_opt(&passed, "allow_other");
    FOR_EACH (const char, option, options)
        if (!has_no_effect(option) && (!sloppy || is_known(option)))
            fuse_opt_add_opt_escaped(&passed, option);
    struct fuse_session *session = new_session(passed);
    if (!session)
        say("bad mount options '%s'; 'man mount.fuse3' lists them", list ? list : "");
    return session;
}
