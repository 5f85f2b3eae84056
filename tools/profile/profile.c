#include "tools/profile/profile.h"

#include "fs/base/log.h"
#include "fs/base/system.h"
#include "fs/mirror/mirror.h"
#include "fs/mirror/written.h"
#include "fs/tree/view_index.h"
#include "merge/base/names.h"
#include "merge/model/staleness.h"
#include "tools/profile/profile_archive.h"
#include "tools/profile/profile_modules.h"
#include "tools/profile/profile_store.h"
#include "tools/profile/profile_stream.h"

#include <dirent.h>

static void entry_free(void *data)
{
    ProfileEntry *entry = data;
    if (!entry)
        return;
    g_bytes_unref(entry->image);
    g_clear_pointer(&entry->module, module_free);
    g_free(entry->problem);
    g_free(entry->path);
    g_free(entry);
}

void profile_add_entry(Profile *profile, ProfileEntry entry)
{
    g_ptr_array_add(profile->entries, g_memdup2(&entry, sizeof entry));
}

Choice profile_choose(const Profile *profile, const ProfileEntry *entry)
{
    g_autofree char *path = g_strconcat(profile->prefix, entry->path, NULL);
    return policy_choose(&profile->viewpoint, entry->object, path);
}

void profile_add_object(Profile *profile, const char *path, const Object *object)
{
    ProfileEntry entry = {g_strdup(path), object};
    const Choice choice = profile_choose(profile, &entry);
    entry.has_counts = choice_has_counts(&choice);
    entry.has_notes = choice.notes != NULL;
    profile_add_entry(profile, entry);
}

void profile_add_file(Profile *profile, const char *path)
{
    if (name_is_object(path))
        profile_add_entry(profile, (ProfileEntry){g_strdup(path), .has_counts = true});
    else if (name_is_notes(path))
        profile_add_entry(profile, (ProfileEntry){name_of_counts(path), .has_notes = true,
                                                  .has_notes_file = true});
}

void profile_add_image(Profile *profile, const char *path, GBytes *image)
{
    profile_add_entry(
        profile, (ProfileEntry){g_strdup(path), .image = g_bytes_ref(image), .has_counts = true});
}

static int by_path(gconstpointer a, gconstpointer b)
{
    return strcmp((*(ProfileEntry *const *)a)->path, (*(ProfileEntry *const *)b)->path);
}

// An object that has builds stands for its own file. One that has none gives way to a file.
static void join_entries(ProfileEntry *kept, ProfileEntry *other)
{
    if (other->module && !kept->module) {
        kept->module = g_steal_pointer(&other->module);
        kept->has_counts = true;
    } else if (other->has_counts && !(kept->object && object_count_builds(kept->object))) {
        kept->object = NULL;
        kept->has_counts = true;
    }
    kept->has_notes_file |= other->has_notes_file;
    kept->has_notes = kept->has_notes_file || (kept->object && kept->has_notes);
}

// The sort is stable, and objects were added before files.
static void sort_entries(Profile *profile)
{
    GPtrArray *entries = profile->entries;
    g_ptr_array_sort(entries, by_path);
    guint kept = 0;
    for (guint i = 0; i < entries->len; i++) {
        ProfileEntry *entry = g_steal_pointer(&entries->pdata[i]);
        ProfileEntry *previous = kept ? entries->pdata[kept - 1] : NULL;
        if (!previous || !g_str_equal(previous->path, entry->path)) {
            entries->pdata[kept++] = entry;
            continue;
        }
        join_entries(previous, entry);
        entry_free(entry);
    }
    g_ptr_array_set_size(entries, (gint)kept);
}

static bool is_file_at(int directory, const DirectoryEntry *entry)
{
    struct stat status;
    return entry->type == DT_REG ||
           (entry->type == DT_LNK && fstatat(directory, entry->name, &status, 0) == 0 &&
            S_ISREG(status.st_mode));
}

// `prefix` is empty or ends in a slash. Symlinks to directories are not followed. The paths of
// files of modules go to `unfolded`, unless that is NULL or they are the files of a store's
// objects.
static int list_files(Profile *profile, int parent, const char *name, const char *prefix,
                      GPtrArray *unfolded)
{
    auto_fd directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(GPtrArray) listed = NULL;
    const int status = directory < 0 ? -errno : list_directory(directory, &listed);
    if (!listed)
        return fail(-status, "cannot list %s/%s: %s", profile->directory, prefix,
                    g_strerror(-status));
    FOR_EACH (const DirectoryEntry, found, listed) {
        if (found->type == DT_DIR && !g_str_equal(found->name, STORE_NAME)) {
            g_autofree char *below = g_strconcat(prefix, found->name, "/", NULL);
            TRY(list_files(profile, directory, found->name, below, unfolded));
        } else if (unfolded && name_is_of_modules(found->name) &&
                   !(profile_stored(profile) && name_is_object(found->name))) {
            if (is_file_at(directory, found))
                g_ptr_array_add(unfolded, g_strconcat(prefix, found->name, NULL));
        } else if ((name_is_object(found->name) || name_is_of_modules(found->name)) &&
                   is_file_at(directory, found)) {
            profile_add_entry(profile, (ProfileEntry){g_strconcat(prefix, found->name, NULL),
                                                      .has_counts = true});
        } else if (name_is_notes(found->name) && is_file_at(directory, found)) {
            g_autofree char *path = g_strconcat(prefix, found->name, NULL);
            profile_add_file(profile, path);
        }
    }
    return 0;
}

static int open_directory(Profile *profile, char *directory)
{
    profile->directory = directory;
    profile->directory_fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    profile->real_directory = profile->directory_fd < 0 ? NULL : realpath(directory, NULL);
    return !profile->real_directory ? fail_errno("cannot open %s", directory) : 0;
}

static int open_file(Profile *profile, const json_t *settings, const struct stat *status)
{
    // While `run` is going, a file gets its name before its bytes.
    g_auto(StoreAddress) address =
        status->st_size ? (StoreAddress){0} : store_address_of_existing(profile->name);
    if (address.home)
        return profile_store_load(profile, &address, NULL, settings);
    if (file_is_stream(profile->name))
        return profile_stream_load(profile);
    TRY(open_directory(profile, g_path_get_dirname(profile->name)));
    const char *path = last_component(profile->name);
    g_autofree char *notes = name_has_notes(path) ? name_of_notes(path) : NULL;
    if (file_has_modules(profile->name)) {
        g_autoptr(GPtrArray) paths = g_ptr_array_new();
        g_ptr_array_add(paths, (char *)path);
        profile_fold_modules(profile, paths, false);
        profile->is_file = profile->entries->len == 1;
        return 0;
    }
    profile->is_file = true;
    profile_add_entry(profile, (ProfileEntry){g_strdup(path), .has_counts = true});
    if (notes && faccessat(profile->directory_fd, notes, F_OK, 0) == 0)
        profile_add_file(profile, notes);
    return 0;
}

// Empty files that are this new belong to dumps that ended after the store was read.
static void drop_files_being_made(Profile *profile, int64_t since)
{
    for (guint i = profile->entries->len; i-- > 0;) {
        const ProfileEntry *entry = profile->entries->pdata[i];
        struct stat status;
        if (!entry->object && entry->has_counts &&
            fstatat(profile->directory_fd, entry->path, &status, 0) == 0 && status.st_size == 0 &&
            time_of(status.st_ctim) >= since - FILE_CLOCK_LAG)
            g_ptr_array_remove_index(profile->entries, i);
    }
}

// After a crash, files may still hold counts that the store has since dropped.
static int drop_outdated_files(Profile *profile, const StoredProfile *stored)
{
    g_autoptr(GHashTable) facts = NULL;
    for (guint i = profile->entries->len; i-- > 0;) {
        ProfileEntry *entry = profile->entries->pdata[i];
        if (entry->object || !entry->has_counts)
            continue;
        if (!facts) {
            facts = facts_new();
            TRY(store_load_facts(stored->reader->store, facts));
        }
        g_autofree char *path = g_strconcat(stored->prefix, entry->path, NULL);
        const Node *node = tree_find(stored->view->tree, path);
        entry->has_counts = !mirror_knows_counts(facts, path) || (node && node->damaged);
        if (!entry->has_counts && !entry->has_notes)
            g_ptr_array_remove_index(profile->entries, i);
    }
    return 0;
}

// After a crash, files of modules may be left whose counts the store has.
static int drop_folded_files(const StoredProfile *stored, GPtrArray *paths)
{
    g_autoptr(GHashTable) facts = facts_new();
    TRY(paths->len ? store_load_facts(stored->reader->store, facts) : 0);
    for (guint i = paths->len; i-- > 0;) {
        g_autofree char *path = g_strconcat(stored->prefix, paths->pdata[i], NULL);
        if (written_in_facts(facts, path).kind == WRITTEN_FOLDED)
            g_ptr_array_remove_index_fast(paths, i);
    }
    return 0;
}

static void list_ordinary_module_files(const Profile *profile, const StoredProfile *stored,
                                       GPtrArray *paths)
{
    if (profile->viewpoint.only_label != NO_LABEL)
        return;
    FOR_EACH_VALUE (const Node, node, stored->view->tree->nodes) {
        g_autofree char *path = node->content && node_may_be_indexed(node) ? node_path(node) : NULL;
        if (path && g_str_has_prefix(path, stored->prefix))
            g_ptr_array_add(paths, g_strdup(path + strlen(stored->prefix)));
    }
}

static int open_tree(Profile *profile, const json_t *settings)
{
    const int64_t began = now();
    TRY(open_directory(profile, g_strdup(profile->name)));
    g_auto(StoreAddress) address = store_address_of_existing(profile->name);
    // Settings mean nothing within one label, and whoever has some may open thousands of labels.
    if (address.home && !(settings && address.label))
        TRY(profile_store_load(profile, &address, NULL, settings));
    // At rest there may be more files than the store knows: notes, and counts that it refused.
    const StoredProfile *stored = profile_stored(profile);
    g_autoptr(GPtrArray) unfolded = g_ptr_array_new_with_free_func(g_free);
    if (stored && stored->reader->client.home.mount == MOUNT_LIVE) {
        list_ordinary_module_files(profile, stored, unfolded);
        profile_fold_modules(profile, unfolded, true);
        return 0;
    }
    TRY(list_files(profile, profile->directory_fd, ".", "", unfolded));
    if (stored) {
        sort_entries(profile);
        drop_files_being_made(profile, began);
        TRY(drop_outdated_files(profile, stored));
        TRY(drop_folded_files(stored, unfolded));
    }
    profile_fold_modules(profile, unfolded, true);
    return 0;
}

static int open_named(Profile *profile, const json_t *settings)
{
    if (g_str_equal(profile->name, STANDARD_INPUT))
        return profile_stream_load(profile);
    struct stat status;
    if (stat(profile->name, &status) < 0) {
        const int error = errno;
        g_auto(StoreAddress) address = store_address_of_missing(profile->name);
        if (address.home)
            return profile_store_load(profile, &address, NULL, settings);
        return fail(error, "cannot open %s: %s", profile->name, g_strerror(error));
    }
    if (S_ISREG(status.st_mode))
        return file_is_archive(profile->name) ? profile_archive_load(profile, settings)
                                              : open_file(profile, settings, &status);
    if (S_ISDIR(status.st_mode))
        return open_tree(profile, settings);
    // A named pipe is left alone, since opening one waits for a writer.
    if (S_ISFIFO(status.st_mode) && g_str_has_prefix(profile->name, "/dev/"))
        return profile_stream_load(profile);
    return fail(EINVAL, "%s is neither a file nor a directory", profile->name);
}

static Profile *profile_new(const char *name)
{
    const Profile profile = {.name = g_strdup(name),
                             .entries = g_ptr_array_new_with_free_func(entry_free),
                             .directory_fd = -1,
                             .prefix = "",
                             .viewpoint.only_label = NO_LABEL};
    return g_memdup2(&profile, sizeof profile);
}

static int finish_opening(Profile *opened, int status, Profile **profile)
{
    if (status < 0) {
        profile_free(opened);
        return status;
    }
    sort_entries(opened);
    *profile = opened;
    return 0;
}

int profile_open_with(const char *name, const json_t *settings, Profile **profile)
{
    Profile *opened = profile_new(name);
    return finish_opening(opened, open_named(opened, settings), profile);
}

int profile_open(const char *name, Profile **profile)
{
    return profile_open_with(name, NULL, profile);
}

int profile_open_files(const char *directory, Profile **profile)
{
    Profile *opened = profile_new(directory);
    const int status = open_directory(opened, g_strdup(directory));
    return finish_opening(
        opened, status < 0 ? status : list_files(opened, opened->directory_fd, ".", "", NULL),
        profile);
}

Profile *profile_of_module_files(const GPtrArray *paths)
{
    Profile *profile = profile_new("");
    profile_fold_modules(profile, paths, false);
    sort_entries(profile);
    return profile;
}

int profile_open_snapshot(Reader *reader, const char *snapshot, Profile **profile)
{
    g_autofree char *name = g_strconcat(reader->client.home.path, "@", snapshot, NULL);
    g_auto(StoreAddress) address = {.snapshot = g_strdup(snapshot), .prefix = g_strdup("")};
    Profile *opened = profile_new(name);
    return finish_opening(opened, profile_store_load(opened, &address, reader, NULL), profile);
}

uint32_t profile_count_objects(const Profile *profile)
{
    uint32_t count = 0;
    FOR_EACH (const ProfileEntry, entry, profile->entries)
        count += entry->has_counts;
    return count;
}

int profile_require_counts(const Profile *profile)
{
    if (profile_count_objects(profile))
        return 0;
    if (staleness_count(profile->viewpoint.staleness))
        return fail(
            ENOENT,
            "%s has no counts of the current code; rerun the labels that 'gcdafs stale' lists",
            profile->name);
    return fail(ENOENT,
                "%s holds no .gcda files and no .profraw files; has an instrumented program run "
                "and exited?",
                profile->name);
}

int profile_open_counts(const char *name, Profile **profile)
{
    g_autoptr(Profile) opened = NULL;
    TRY(profile_open(name, &opened));
    TRY(profile_require_counts(opened));
    *profile = g_steal_pointer(&opened);
    return 0;
}

void profile_free(Profile *profile)
{
    g_clear_pointer(&profile->with_notes_file, g_hash_table_unref);
    g_clear_pointer(&profile->earlier_stream_ids, g_array_unref);
    if (profile->source.close)
        profile->source.close(profile->source.state);
    close_fd(&profile->directory_fd);
    g_ptr_array_unref(profile->entries);
    g_free(profile->real_directory);
    g_free(profile->directory);
    g_free(profile->name);
    g_free(profile);
}

static GHashTable *index_notes_files(const Profile *profile)
{
    GHashTable *index =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    FOR_EACH (ProfileEntry, entry, profile->entries) {
        const char *name = last_component(entry->path);
        if (entry->has_notes_file && !g_hash_table_contains(index, name))
            g_hash_table_insert(index, (char *)name, g_ptr_array_new());
        if (entry->has_notes_file)
            g_ptr_array_add(g_hash_table_lookup(index, name), entry);
    }
    return index;
}

const GPtrArray *profile_entries_with_notes_file(const Profile *profile, const char *name)
{
    GHashTable **index = (GHashTable **)&profile->with_notes_file;
    if (g_once_init_enter(index))
        g_once_init_leave(index, index_notes_files(profile));
    return g_hash_table_lookup(*index, name);
}

const ProfileEntry *profile_find(const Profile *profile, const char *path)
{
    const ProfileEntry *key = &(ProfileEntry){.path = (char *)path};
    const GPtrArray *entries = profile->entries;
    const ProfileEntry *const *found =
        entries->len ? bsearch(&key, entries->pdata, entries->len, sizeof key, by_path) : NULL;
    return found ? *found : NULL;
}

int profile_read_file(const Profile *profile, const ProfileEntry *entry, GBytes **file,
                      int64_t *time)
{
    if (entry->module) {
        g_autoptr(Tally) sum = profile_sum_module(profile, entry);
        *file = format_write(sum, entry->module->stamp);
        if (time)
            *time = entry->module->time;
        return 0;
    }
    if (entry->object) {
        const Choice choice = profile_choose(profile, entry);
        *file = choice_render(&choice);
        if (time)
            *time = choice.build->last_dump;
        return 0;
    }
    if (entry->image) {
        *file = g_bytes_ref(entry->image);
        if (time)
            *time = profile->stream_time;
        return 0;
    }
    if (!profile->directory) // It is damaged in the store.
        return -EIO;
    auto_fd fd = openat(profile->directory_fd, entry->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    // Waits for a program that is rewriting the file. Like gcov, goes on where locks do not work.
    fcntl(fd, F_OFD_SETLKW, &(struct flock){.l_type = F_RDLCK});
    struct stat status;
    if (time)
        *time = fstat(fd, &status) == 0 ? time_of(status.st_mtim) : 0;
    return read_all(fd, IMAGE_SIZE_MAX, file);
}

int profile_read_notes(const Profile *profile, const ProfileEntry *entry, GBytes **notes)
{
    if (!entry->has_notes)
        return -ENOENT;
    if (!entry->has_notes_file) {
        const Choice choice = profile_choose(profile, entry);
        return profile->source.read_notes(profile->source.state, &choice.notes->file, notes);
    }
    g_autofree char *path = name_of_notes(entry->path);
    return read_file_at(profile->directory_fd, path, IMAGE_SIZE_MAX, notes);
}

char *profile_notes_on_disk(const Profile *profile, const ProfileEntry *entry)
{
    g_autofree char *name = entry->has_notes_file ? name_of_notes(entry->path) : NULL;
    return name ? g_build_filename(profile->real_directory, name, NULL) : NULL;
}

char *profile_entry_name(const Profile *profile, const ProfileEntry *entry)
{
    return profile->is_file ? g_strdup(profile->name)
                            : g_build_filename(profile->name, entry->path, NULL);
}
