#include "tools/profile/by_products.h"

#include "merge/base/names.h"

#include <fnmatch.h>

#define SHARED_OBJECTS ".libs/"

bool path_is_of_probe(const char *origin)
{
    static const char *const directories[] = {"/CMakeFiles/CMakeTmp/", "/CMakeFiles/CMakeScratch/",
                                              "/meson-private/", "/CompilerIdC/",
                                              "/CompilerIdCXX/"};
    static const char *const names[] = {"conftest.*",
                                        "a-conftest.*",
                                        "conftest-conftest.*",
                                        "*CMake*CompilerId.*",
                                        "*CMake*CompilerABI.*",
                                        "b~*",
                                        "CMakeDetermineCompilerABI_*",
                                        "build[-_]script[-_]*"};
    g_autofree char *path = g_strconcat("/", origin, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(directories); i++)
        if (strstr(path, directories[i]))
            return true;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (fnmatch(names[i], last_component(path), 0) == 0)
            return true;
    return false;
}

// Of twins that never ran, the one for the shared library stays.
static bool is_spare_twin(const Profile *profile, const ProfileEntry *entry, const char *origin)
{
    const char *name = last_component(origin);
    g_autofree char *directory = g_strndup(origin, (size_t)(name - origin));
    const bool is_shared = path_ends_with(directory, SHARED_OBJECTS);
    if (is_shared)
        directory[strlen(directory) - strlen(SHARED_OBJECTS)] = '\0';
    g_autofree char *other = g_strconcat(directory, is_shared ? "" : SHARED_OBJECTS, name, NULL);
    const ProfileEntry *twin = profile_find(profile, other);
    if (!twin && !g_str_equal(origin, entry->path)) {
        g_autofree char *own = name_mangle(origin);
        g_autofree char *flat = name_mangle(other);
        const int kept =
            g_str_has_suffix(entry->path, own) ? (int)(strlen(entry->path) - strlen(own)) : 0;
        g_autofree char *path = g_strdup_printf("%.*s%s", kept, entry->path, flat);
        twin = profile_find(profile, path);
    }
    return twin && (twin->has_counts || (twin->has_notes && !is_shared));
}

bool entry_is_by_product(const Profile *profile, const ProfileEntry *entry)
{
    g_autofree char *origin = name_origin(entry->path);
    return !profile->is_file && (path_is_of_probe(origin) ||
                                 (!entry->has_counts && is_spare_twin(profile, entry, origin)));
}
