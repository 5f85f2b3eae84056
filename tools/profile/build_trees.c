#include "tools/profile/build_trees.h"

#include "fs/base/log.h"
#include "fs/engine/notes/shared_directory.h"
#include "merge/base/names.h"
#include "tools/profile/by_products.h"

#include <dirent.h>

enum { ENTRIES_MAX = 2000000 };

static bool is_shared(const char *directory)
{
    return directory_is_shared(&(Home){0}, (User){geteuid(), getegid()}, directory);
}

static bool holds(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    return access(path, F_OK) == 0;
}

// The nearest directory that a build system has marked as its own. Without one, it is where the
// compiler ran if the binary lies below that, or the top of a recursive make.
static char *top_of_tree(const Binary *binary)
{
    static const char *const marks[] = {"CMakeCache.txt", "build.ninja", "config.status",
                                        "CACHEDIR.TAG"};
    const char *compiled_in = binary->mapping->sources->pdata[0];
    g_autofree char *at = g_strdup(binary->path);
    g_autofree char *top = NULL;
    bool is_in_make = true;
    for (char *slash; (slash = strrchr(at, '/')) != at;) {
        *slash = '\0';
        if (is_shared(at))
            break;
        for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
            if (holds(at, marks[i]))
                return g_steal_pointer(&at);
        const bool is_known = !top || g_str_equal(at, compiled_in);
        is_in_make = is_known || (is_in_make && holds(at, "Makefile"));
        if (is_in_make) {
            g_free(top);
            top = g_strdup(at);
        }
    }
    return g_steal_pointer(&top);
}

// Libraries need not be executable.
static bool may_be_binary(int directory, const char *name)
{
    struct stat status;
    return strstr(name, ".so") ||
           (fstatat(directory, name, &status, 0) == 0 && status.st_mode & S_IXUSR);
}

static bool is_no_object_file(const char *name)
{
    return !g_str_has_suffix(name, ".o");
}

static void search(Binaries *binaries, const char *path, int *budget)
{
    auto_fd directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(GPtrArray) entries = NULL;
    if (*budget <= 0 || list_directory_filtered(directory, is_no_object_file, &entries) < 0)
        return;
    *budget -= (int)entries->len;
    FOR_EACH (const DirectoryEntry, entry, entries) {
        const bool is_hidden = *entry->name == '.' && !g_str_equal(entry->name, ".libs");
        if (is_hidden || (entry->type != DT_DIR &&
                          (entry->type != DT_REG || !may_be_binary(directory, entry->name))))
            continue;
        g_autofree char *below = g_build_filename(path, entry->name, NULL);
        if (entry->type == DT_REG && !path_is_of_probe(below))
            binaries_add(binaries, below);
        else if (entry->type == DT_DIR && !holds(below, STORE_NAME))
            search(binaries, below, budget);
    }
}

void build_trees_search(Binaries *binaries, const GPtrArray *known, const char *directory)
{
    g_autoptr(GPtrArray) tops = g_ptr_array_new_with_free_func(g_free);
    if (directory && !is_shared(directory))
        g_ptr_array_add(tops, g_strdup(directory));
    FOR_EACH (const Binary, binary, known) {
        char *top = top_of_tree(binary);
        if (top)
            g_ptr_array_add(tops, top);
    }
    names_sort_unique(tops);
    FOR_EACH (const char, top, tops) {
        int budget = ENTRIES_MAX;
        search(binaries, top, &budget);
        if (budget <= 0)
            say("stopped looking for programs under %s after %d entries; name those that never ran "
                "with --binary",
                top, ENTRIES_MAX);
    }
}
