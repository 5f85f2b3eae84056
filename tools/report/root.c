#include "tools/report/root.h"

#include "merge/base/names.h"

bool root_holds_any(const char *root, const GPtrArray *paths)
{
    FOR_EACH (const char, path, paths)
        if (path_below(path, root))
            return true;
    return false;
}

static void go_up(char **directory)
{
    g_autofree char *below = *directory;
    *directory = g_path_get_dirname(below);
}

char *git_top_level(const char *start)
{
    g_autofree char *directory = g_strdup(start);
    for (; strlen(directory) > 1; go_up(&directory)) {
        g_autofree char *mark = g_build_filename(directory, ".git", NULL);
        if (g_file_test(mark, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&directory);
    }
    return NULL;
}

char *root_of_sources(const GPtrArray *paths, const char *near)
{
    g_autofree char *common = g_path_get_dirname(paths->pdata[0]);
    FOR_EACH (const char, path, paths)
        while (strlen(common) > 1 && !path_below(path, common))
            go_up(&common);
    g_autofree char *current = realpath(".", NULL);
    const char *const starts[] = {near, current, common};
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
        g_autofree char *top = starts[i] ? git_top_level(starts[i]) : NULL;
        if (top && root_holds_any(top, paths))
            return g_steal_pointer(&top);
    }
    return g_steal_pointer(&common);
}
