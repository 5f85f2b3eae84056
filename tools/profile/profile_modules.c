#include "tools/profile/profile_modules.h"

#include "fs/base/system.h"
#include "tools/cli/parallel.h"

// What one worker has added up.
typedef struct {
    GHashTable *modules; // path -> Module
    Counts scratch;
    uint8_t *buffer; // A new one for each file would fault in every page.
    size_t room;
    char *parent_path; // of the last file, with its slash; its walk is saved for the next
    int parent;
    // Of the current file.
    Span directory; // with its slash
    int64_t time;
    Module *last; // the module that was looked up last in this directory, or NULL
} Folder;

typedef struct {
    const Profile *profile;
    const GPtrArray *paths;
    bool keeps_directories;
    ProfileEntry *failures; // for each file; without a problem if it is sound
    Folder folders[WORKERS_MAX];
} Folding;

bool file_has_modules(const char *path)
{
    if (name_is_of_modules(path) || name_is_of_index(path))
        return true;
    uint8_t start[sizeof(uint64_t)];
    auto_fd fd = name_is_object(path) ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read(fd, start, sizeof start) == sizeof start &&
           modules_recognise((Span){start, sizeof start});
}

static char *path_of(const Folder *folder, const Counts *counts)
{
    return g_strdup_printf("%.*s%s", (int)folder->directory.size, folder->directory.data,
                           module_name(&counts->layout, counts->stamp).text);
}

static bool is_known(const Counts *counts, void *context)
{
    Folder *folder = context;
    if (!folder->last || folder->last->stamp != counts->stamp ||
        folder->last->layout->checksum != counts->layout.checksum) {
        g_autofree char *path = path_of(folder, counts);
        folder->last = g_hash_table_lookup(folder->modules, path);
    }
    return folder->last != NULL;
}

static void take(const Counts *counts, void *context)
{
    Folder *folder = context;
    if (!is_known(counts, folder)) {
        folder->last = module_new(&counts->layout, counts->stamp, folder->time);
        g_hash_table_insert(folder->modules, path_of(folder, counts), folder->last);
    }
    module_add_counts(folder->last, counts, folder->time);
}

static int open_in_parent(Folder *folder, int directory, const char *path)
{
    const char *name = last_component(path);
    const size_t length = (size_t)(name - path);
    if (!folder->parent_path || strlen(folder->parent_path) != length ||
        memcmp(folder->parent_path, path, length) != 0) {
        if (folder->parent_path)
            close_fd(&folder->parent);
        g_free(folder->parent_path);
        folder->parent_path = g_strndup(path, length);
        folder->parent = openat(directory, length ? folder->parent_path : ".", O_PATH | O_CLOEXEC);
    }
    const int flags = O_RDONLY | O_NONBLOCK | O_CLOEXEC;
    return folder->parent < 0 ? openat(directory, path, flags)
                              : openat(folder->parent, name, flags);
}

static int read_into_buffer(Folder *folder, int directory, const char *path, Span *file)
{
    auto_fd fd = open_in_parent(folder, directory, path);
    if (fd < 0)
        return -errno;
    // Waits for a program that is merging into the file.
    fcntl(fd, F_OFD_SETLKW, &(struct flock){.l_type = F_RDLCK});
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    const size_t size = (size_t)status.st_size;
    if (size > IMAGE_SIZE_MAX)
        return -EFBIG;
    if (size > folder->room) {
        g_free(folder->buffer);
        folder->room = size + size / 8;
        folder->buffer = g_malloc(folder->room);
    }
    folder->time = time_of(status.st_mtim);
    *file = (Span){folder->buffer, 0};
    for (ssize_t got = 1; file->size < size && got > 0; file->size += (size_t)got)
        if ((got = TEMP_FAILURE_RETRY(read(fd, folder->buffer + file->size, size - file->size))) <
            0)
            return -errno;
    return 0;
}

static void fold_file(uint32_t index, uint32_t worker, void *context)
{
    Folding *folding = context;
    Folder *folder = &folding->folders[worker];
    const char *path = folding->paths->pdata[index];
    if (!folder->modules)
        folder->modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, module_free);
    folder->directory =
        (Span){(const uint8_t *)path,
               folding->keeps_directories ? (size_t)(last_component(path) - path) : 0};
    folder->last = folding->keeps_directories ? NULL : folder->last;

    Span file = {NULL, 0};
    const int directory = folding->profile->directory_fd;
    const int status = read_into_buffer(folder, directory < 0 ? AT_FDCWD : directory, path, &file);
    const ParseError error =
        status == -EFBIG
            ? (ParseError){PARSE_TOO_LARGE}
            : modules_each(file, &folder->scratch, &(ModuleVisitor){is_known, take, folder});
    if (error.kind || status < 0)
        folding->failures[index] = (ProfileEntry){
            g_strdup(path), .has_counts = true,
            .problem = error.kind ? parse_error_describe(error) : g_strdup(g_strerror(-status)),
            .is_unmergeable = error.kind == PARSE_UNMERGEABLE};
}

// Moves the modules of one worker into `all`.
static void gather(GHashTable *all, Folder *folder)
{
    GHashTableIter iter;
    void *path;
    void *found;
    g_hash_table_iter_init(&iter, folder->modules);
    while (g_hash_table_iter_next(&iter, &path, &found)) {
        Module *held = g_hash_table_lookup(all, path);
        if (held) {
            module_add(held, found);
        } else {
            g_hash_table_iter_steal(&iter);
            g_hash_table_insert(all, path, found);
        }
    }
    g_hash_table_unref(folder->modules);
    counts_clear(&folder->scratch);
    g_free(folder->buffer);
    g_free(folder->parent_path);
    close_fd(&folder->parent);
}

void profile_fold_modules(Profile *profile, const GPtrArray *paths, bool keeps_directories)
{
    if (paths->len == 0)
        return;
    g_autofree ProfileEntry *failures = g_new0(ProfileEntry, paths->len);
    Folding folding = {profile, paths, keeps_directories, failures};
    parallel_each("reading files", paths->len, fold_file, &folding);
    g_autoptr(GHashTable) all = g_hash_table_new(g_str_hash, g_str_equal);
    for (Folder *folder = folding.folders; folder < folding.folders + WORKERS_MAX; folder++)
        if (folder->modules)
            gather(all, folder);
    GHashTableIter iter;
    void *path;
    void *module;
    g_hash_table_iter_init(&iter, all);
    while (g_hash_table_iter_next(&iter, &path, &module))
        profile_add_entry(profile, (ProfileEntry){path, .has_counts = true, .module = module});
    for (guint i = 0; i < paths->len; i++)
        if (failures[i].problem)
            profile_add_entry(profile, failures[i]);
}

Tally *profile_sum_module(const Profile *profile, const ProfileEntry *entry)
{
    Tally *sum = tally_new(entry->module->layout);
    tally_add(sum, entry->module->tally, 1);
    const Choice choice = entry->object ? profile_choose(profile, entry) : (Choice){0};
    if (choice.build && layout_matches(choice.build->layout, sum->layout)) {
        g_auto(Merged) merged = choice_merge(&choice);
        tally_add(sum, merged.tally, 1);
    }
    return sum;
}
