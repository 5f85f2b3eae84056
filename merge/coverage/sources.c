#include "merge/coverage/sources.h"

#include "merge/base/names.h"

#include <errno.h>

// The path of a source from the directory of the compilation, or NULL if it is absolute.
static const char *relative_source(const char *source)
{
    return *source == '/' ? path_from_own_directory(source) : source;
}

static bool holds(const char *directory, const char *name, FileProbe *probe, const void *context)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    return probe(path, context) == 0;
}

static bool looks_like_compile_directory(const Notes *notes, const char *directory,
                                         FileProbe *probe, const void *context)
{
    static const char *const marks[] = {"CMakeCache.txt", "build.ninja", "config.status"};
    FOR_EACH (const char, source, notes->sources)
        if (relative_source(source))
            return holds(directory, relative_source(source), probe, context);
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        if (holds(directory, marks[i], probe, context))
            return true;
    return false;
}

char *sources_directory(const Notes *notes, const char *object, FileProbe *probe,
                        const void *context)
{
    const char *named = notes->compile_directory;
    g_autofree char *inside = named ? g_strconcat(named, "/", NULL) : NULL;
    if (named && !path_from_own_directory(inside) && probe(named, context) != -ENOENT)
        return g_canonicalize_filename(named, "/");
    g_autofree char *directory = g_strdup(object);
    for (char *slash; (slash = strrchr(directory, '/')) != directory;) {
        *slash = '\0';
        if (looks_like_compile_directory(notes, directory, probe, context))
            return g_steal_pointer(&directory);
    }
    return NULL;
}

char *source_path(const char *directory, const char *source)
{
    const char *relative = relative_source(source);
    return relative ? g_build_filename(directory, relative, NULL) : g_strdup(source);
}

bool path_is_the_systems(const char *path)
{
    static const char *const directories[] = {
        "/usr/include",   "/usr/lib",         "/usr/lib64", "/usr/share", "/usr/local/include",
        "/usr/local/lib", "/usr/local/share", "/nix/store", "/rustc"};
    // A toolchain may be installed anywhere, and so may the crates that cargo fetches.
    static const char *const parts[] = {
        "/include/c++/", "/lib/gcc/",           "/lib/clang/",         "/sysroot/usr/include/",
        "/lib/rustlib/", "cargo/registry/src/", "cargo/git/checkouts/"};
    for (size_t i = 0; i < G_N_ELEMENTS(directories); i++)
        if (path_below(path, directories[i]))
            return true;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (strstr(path, parts[i]))
            return true;
    return false;
}
