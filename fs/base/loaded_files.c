#include "fs/base/loaded_files.h"

#include "fs/base/binary_file.h"
#include "fs/base/process.h"
#include "merge/base/names.h"

typedef struct {
    const Home *home;
    User user;
    GPtrArray *paths;
} Listing;

static bool add_with_libraries(const char *path, void *context)
{
    const Listing *listing = context;
    struct stat status;
    char *resolved = NULL;
    auto_fd fd =
        *path == '/' ? outside_open(listing->home, listing->user, path, &status, &resolved) : -1;
    g_autofree char *own = resolved;
    if (fd < 0 || g_ptr_array_find_with_equal_func(listing->paths, resolved, g_str_equal, NULL))
        return fd >= 0;
    g_ptr_array_add(listing->paths, g_steal_pointer(&own));
    g_auto(BinaryFile) file = {0};
    binary_file_read(&file, fd, resolved);
    binary_file_each_library(&file, add_with_libraries, context);
    return true;
}

GPtrArray *loaded_files_list(const Home *home, const Writer *writer, const GPtrArray *guesses)
{
    GPtrArray *paths = process_mapped_code(writer->pid);
    g_autofree char *running = process_link(writer->pid, "exe");
    if (writer->program && (paths->len == 0 || g_strcmp0(running, writer->program) != 0)) {
        g_ptr_array_set_size(paths, 0);
        add_with_libraries(writer->program, &(Listing){home, {writer->uid, writer->gid}, paths});
        FOR_EACH (const char, path, guesses)
            g_ptr_array_add(paths, g_strdup(path));
    }
    names_sort_unique(paths);
    return paths;
}
