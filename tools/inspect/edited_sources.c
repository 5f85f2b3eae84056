#include "tools/inspect/edited_sources.h"

#include "fs/base/system.h"
#include "merge/coverage/sources.h"
#include "tools/profile/profile_store.h"

#include <stdatomic.h>

static bool is_live(const Profile *profile)
{
    const StoredProfile *stored = profile_stored(profile);
    return stored && !stored->snapshot;
}

// The date only saves reading a file; its content decides.
static bool is_edited(const char *path, int64_t compiled, uint64_t hash)
{
    struct stat status;
    g_autoptr(GBytes) text = NULL;
    return hash && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           time_of(status.st_ctim) >= compiled &&
           read_file_at(AT_FDCWD, path, IMAGE_SIZE_MAX, &text) == 0 &&
           fingerprint_of(span_of_bytes(text)) != hash;
}

void edited_sources_find(const Reading *reading, GHashTable *paths)
{
    if (!is_live(reading->profile) || !reading->entry->object)
        return;
    const StoredProfile *stored = profile_stored(reading->profile);
    g_autofree char *name = g_strconcat(stored->prefix, reading->entry->path, NULL);
    const Node *node = tree_find(stored->view->tree, name);
    const Choice choice = profile_choose(reading->profile, reading->entry);
    const GPtrArray *sources = reading->notes.sources;
    if (!node || !node->notes.path || !choice.notes || !choice.code ||
        choice.code->source_count != sources->len)
        return;
    g_autofree char *directory = sources_directory_on_disk(&reading->notes, node->notes.path);
    if (!directory)
        directory = g_path_get_dirname(node->notes.path);
    for (guint i = 0; i < sources->len; i++) {
        g_autofree char *path = source_path(directory, sources->pdata[i]);
        if (is_edited(path, choice.notes->compiled, choice.code->sources[i]))
            g_hash_table_add(paths, g_canonicalize_filename(path, "/"));
    }
}

void edited_sources_find_mapped(const Profile *profile, const char *path, MappedText text,
                                GHashTable *paths)
{
    if (is_live(profile) && (text.hashes_differ || is_edited(path, text.compiled, text.hash)))
        g_hash_table_add(paths, g_strdup(path));
}

typedef struct {
    const Profile *profile;
    Readings readings;
    GHashTable *paths[WORKERS_MAX];
    atomic_bool has_modules;
} Search;

static void search_entry(uint32_t index, uint32_t worker, void *context)
{
    Search *search = context;
    const ProfileEntry *entry = search->profile->entries->pdata[index];
    Reading *reading = &search->readings.of[worker];
    if (entry_is_module(entry))
        search->has_modules = true;
    else if (reading_load_layout(reading, search->profile, entry) &&
             reading_find_notes(reading, NULL))
        edited_sources_find(reading, search->paths[worker]);
}

static void search_modules(const Profile *profile, GHashTable *paths)
{
    g_auto(MappedSources) mapped = {0};
    if (mapped_sources_load(&mapped, profile, (MappedChoice){0}) < 0)
        return;
    for (guint i = 0; i < mapped.sources->len; i++)
        edited_sources_find_mapped(profile, g_array_index(mapped.sources, MappedSource, i).path,
                                   mapped.texts[i], paths);
}

GPtrArray *edited_sources_of(const Profile *profile)
{
    GPtrArray *sorted = g_ptr_array_new_with_free_func(g_free);
    if (!is_live(profile))
        return sorted;
    Search search = {profile};
    for (uint32_t i = 0; i < WORKERS_MAX; i++)
        search.paths[i] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    parallel_each("reading", profile->entries->len, search_entry, &search);
    readings_clear(&search.readings);
    g_autoptr(GHashTable) all = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (search.has_modules)
        search_modules(profile, all);
    for (uint32_t i = 0; i < WORKERS_MAX; i++) {
        FOR_EACH_VALUE (const char, path, search.paths[i])
            g_hash_table_add(all, g_strdup(path));
        g_hash_table_unref(search.paths[i]);
    }
    FOR_EACH_VALUE (const char, path, all)
        g_ptr_array_add(sorted, g_strdup(path));
    g_ptr_array_sort(sorted, by_text);
    return sorted;
}
