#include "fs/engine/notes/shared_directory.h"

#include "merge/base/names.h"

#include <pwd.h>
#include <stdlib.h>

static bool is_of_system(const char *resolved)
{
    static const char *const names[] = {
        "/",    "/dev",     "/home", "/media", "/mnt", "/opt",       "/proc",          "/root",
        "/run", "/srv",     "/sys",  "/tmp",   "/usr", "/usr/local", "/usr/local/src", "/usr/src",
        "/var", "/var/tmp", NULL};
    const char *user = path_below(resolved, "/home");
    return g_strv_contains(names, resolved) || (user && !strchr(user, '/'));
}

static bool leads_to(const Home *home, User user, const char *path, const char *resolved)
{
    g_autofree char *reached = NULL;
    auto_fd fd = outside_open_directory(home, user, path, &reached);
    return fd >= 0 && g_str_equal(reached, resolved);
}

static bool is_home_of(const Home *home, User user, const char *resolved)
{
    char texts[4096];
    struct passwd entry;
    struct passwd *found = NULL;
    getpwuid_r(user.uid, &entry, texts, sizeof texts, &found);
    const char *own = getenv("HOME");
    return (found && leads_to(home, user, found->pw_dir, resolved)) ||
           (own && leads_to(home, user, own, resolved));
}

bool directory_is_shared(const Home *home, User user, const char *path)
{
    g_autofree char *resolved = NULL;
    auto_fd fd = outside_open_directory(home, user, path, &resolved);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return false;
    const bool is_for_everyone = status.st_mode & S_ISVTX && status.st_mode & S_IWOTH;
    return is_for_everyone || is_of_system(resolved) || is_home_of(home, user, resolved);
}
