#include "tools/inspect/edited_sources.h"

#include "fs/base/system.h"
#include "merge/coverage/sources.h"
#include "tools/profile/profile_store.h"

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
    const StoredProfile *stored = profile_stored(reading->profile);
    if (!stored || stored->snapshot || !reading->entry->object)
        return;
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
    const StoredProfile *stored = profile_stored(profile);
    if (stored && !stored->snapshot &&
        (text.hashes_differ || is_edited(path, text.compiled, text.hash)))
        g_hash_table_add(paths, g_strdup(path));
}
