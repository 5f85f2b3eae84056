#include "merge/base/names.h"

#define OWN_DIRECTORY "proc/self/cwd/"

static char *respell(const char *name, const char *old_separators, const char *old_parent,
                     const char *separator, const char *parent)
{
    g_auto(GStrv) parts = g_strsplit_set(name, old_separators, -1);
    for (char **part = parts; *part; part++) {
        if (g_str_equal(*part, old_parent)) {
            g_free(*part);
            *part = g_strdup(parent);
        }
    }
    return g_strjoinv(separator, parts);
}

char *name_mangle(const char *path)
{
    return respell(path, "/", "..", "#", "^");
}

char *name_unmangle(const char *name)
{
    return !strpbrk(name, "#^") ? g_strdup(name) : respell(name, "#/", "^", "/", "..");
}

char *name_origin(const char *name)
{
    const char *flat = g_strrstr(name, "/#");
    const char *own = flat ? flat + 1 : name;
    return strchr(own, '#') ? name_unmangle(own + (*own == '#')) : g_strdup(own);
}

char *name_unmangled_path(const char *name)
{
    if (*last_component(name) != '#')
        return strchr(last_component(name), '#') ? name_unmangle(name) : g_strdup(name);
    g_autofree char *origin = name_origin(name);
    return g_canonicalize_filename(origin, "/");
}

const char *path_from_own_directory(const char *path)
{
    const char *start = strstr(path, OWN_DIRECTORY);
    return start && (start == path || start[-1] == '/') ? start + strlen(OWN_DIRECTORY) : NULL;
}

bool path_is_plain(const char *path)
{
    for (const char *part = path;; part++) {
        const size_t length = strcspn(part, "/");
        if (length <= 2 && strspn(part, ".") >= length)
            return false;
        part += length;
        if (*part == '\0')
            return true;
    }
}

bool path_ends_with(const char *path, const char *ending)
{
    if (!g_str_has_suffix(path, ending))
        return false;
    const size_t start = strlen(path) - strlen(ending);
    return start == 0 || path[start - 1] == '/';
}

const char *path_below(const char *path, const char *directory)
{
    const size_t length = g_str_equal(directory, "/") ? 0 : strlen(directory);
    return strncmp(path, directory, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

bool path_is_within(const char *path, const char *directory)
{
    return g_str_equal(path, directory) || path_below(path, directory);
}

void names_sort_unique(GPtrArray *names)
{
    g_ptr_array_sort(names, by_text);
    for (guint i = names->len; i-- > 1;)
        if (g_str_equal(names->pdata[i], names->pdata[i - 1]))
            g_ptr_array_remove_index(names, i);
}
