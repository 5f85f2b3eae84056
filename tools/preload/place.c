#include "tools/preload/place.h"

#include <errno.h>
#include <stdlib.h>

// Appends the components of `path`, taking ".." by its spelling. The root is "".
static bool append_path(char result[PATH_MAX], const char *path)
{
    size_t used = strlen(result);
    for (size_t length; *(path += strspn(path, "/")); path += length) {
        length = (size_t)(strchrnul(path, '/') - path);
        if (length == 2 && path[0] == '.' && path[1] == '.') {
            while (used && result[--used] != '/')
                continue;
        } else if (length != 1 || path[0] != '.') {
            if (used + length + 2 > PATH_MAX)
                return false;
            result[used] = '/';
            memcpy(result + used + 1, path, length);
            used += length + 1;
        }
    }
    result[used] = '\0';
    return true;
}

static bool absolute_path(const char *path, char absolute[PATH_MAX])
{
    absolute[0] = '\0';
    if (path[0] != '/' && !getcwd(absolute, PATH_MAX))
        return false;
    if (strcmp(absolute, "/") == 0)
        absolute[0] = '\0';
    return append_path(absolute, path);
}

bool physical_path(const char *path, char physical[PATH_MAX])
{
    char existing[PATH_MAX];
    size_t length = strlen(path);
    if (length >= sizeof existing)
        return false;
    memcpy(existing, path, length + 1);
    while (!realpath(length ? existing : path[0] == '/' ? "/" : ".", physical)) {
        if (length == 0)
            return false;
        while (length && existing[--length] != '/')
            continue;
        existing[length] = '\0';
    }
    if (strcmp(physical, "/") == 0)
        physical[0] = '\0';
    return append_path(physical, path + length);
}

const char *below_directory(const char *path)
{
    const size_t length = setting()->directory_length;
    if (strncmp(path, setting()->directory, length) != 0)
        return NULL;
    if (path[length] == '\0')
        return "";
    return path[length] == '/' ? path + length + 1 : NULL;
}

// Looks only at the components that `directory` does not share with `clean`, which has no symlink.
static bool has_symlink(char *directory, const char *clean)
{
    for (char *end = directory; *end;) {
        end = strchrnul(end + 1, '/');
        const size_t length = (size_t)(end - directory);
        if (strncmp(directory, clean, length) == 0 && (clean[length] == '/' || !clean[length]))
            continue;
        const char next = *end;
        char target;
        *end = '\0';
        const ssize_t found = readlink(directory, &target, 1);
        *end = next;
        if (found >= 0 || errno != EINVAL)
            return found >= 0;
    }
    return false;
}

static void enter_directory(PlaceCache *cache, const char *path, size_t length)
{
    if (path[0] == '/' && strncmp(cache->directory, path, length) == 0 && !cache->directory[length])
        return;
    char directory[PATH_MAX];
    *(char *)mempcpy(directory, path, length) = '\0';
    const bool suspect =
        path[0] != '/' || has_symlink(directory, cache->has_symlink ? "" : cache->directory);
    cache->has_symlink = suspect && physical_path(directory, cache->physical);
    memcpy(cache->directory, directory, length + 1);
}

bool place_of(const char *path, PlaceCache *cache, char place[PATH_MAX])
{
    char absolute[PATH_MAX];
    if (strlen(path) >= PATH_MAX || !absolute_path(path, absolute))
        return false;
    const char *below = below_directory(absolute);
    if (!below) { // the compiler may have known DIR by another name
        const char *slash = strrchr(path, '/');
        const size_t length = slash ? (size_t)(slash - path) : 0;
        enter_directory(cache, path, length);
        if (cache->has_symlink && below_directory(cache->physical)) {
            stpcpy(absolute, cache->physical);
            if (!append_path(absolute, path + length))
                return false;
            below = below_directory(absolute);
        }
    }
    if (below && *below &&
        below_directory(below - 1)) // GCOV_PREFIX=DIR on top of -fprofile-dir=DIR
        below = below_directory(below - 1);
    stpcpy(place, below ? below : absolute + 1);
    return true;
}

bool path_of_place(const char *place, char path[PATH_MAX])
{
    stpcpy(path, setting()->directory);
    return append_path(path, place);
}
