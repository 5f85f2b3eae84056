#include "tools/report/earlier_text.h"

#include "fs/base/system.h"
#include "merge/base/digest.h"
#include "merge/base/names.h"

#define VERSIONS_TRIED "--max-count=20"

static bool has_hash(GBytes *text, uint64_t hash)
{
    return text && fingerprint_of(span_of_bytes(text)) == hash;
}

static GBytes *before_patch(const char *path, const PatchFile *file)
{
    if (!file->old_path || !file->new_path || !path_ends_with(path, file->old_path))
        return NULL;
    g_autofree char *renamed = g_strdup_printf(
        "%.*s%s", (int)(strlen(path) - strlen(file->old_path)), path, file->new_path);
    g_autoptr(GBytes) text = NULL;
    return read_file_at(AT_FDCWD, renamed, PATCH_SIZE_MAX, &text) == 0
               ? patch_apply(file, span_of_bytes(text), true)
               : NULL;
}

// What it prints, or NULL if it fails or is not installed.
static char *ask_git(const char *directory, const char *const *arguments)
{
    char *printed = NULL;
    int status = 0;
    if (!g_spawn_sync(directory, (char **)arguments, NULL,
                      G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &printed, NULL,
                      &status, NULL) ||
        status != 0)
        g_clear_pointer(&printed, g_free);
    return printed;
}

// A `revision` of "" is the index.
static GBytes *in_revision(const char *directory, const char *name, const char *revision,
                           uint64_t hash)
{
    g_autofree char *blob = g_strdup_printf("%s:./%s", revision, name);
    char *printed = ask_git(directory, (const char *[]){"git", "cat-file", "blob", blob, NULL});
    g_autoptr(GBytes) text = printed ? g_bytes_new_take(printed, strlen(printed)) : NULL;
    return has_hash(text, hash) ? g_steal_pointer(&text) : NULL;
}

static GBytes *in_git(const char *path, uint64_t hash)
{
    g_autofree char *directory = g_path_get_dirname(path);
    const char *name = last_component(path);
    GBytes *text = in_revision(directory, name, "", hash);
    g_autofree char *listed =
        text ? NULL
             : ask_git(directory, (const char *[]){"git", "--literal-pathspecs", "rev-list",
                                                   "--all", VERSIONS_TRIED, "--", name, NULL});
    g_auto(GStrv) revisions = g_strsplit(listed ? g_strchomp(listed) : "", "\n", -1);
    for (char **revision = revisions; !text && *revision; revision++)
        text = in_revision(directory, name, *revision, hash);
    return text;
}

GBytes *earlier_text_find(const char *path, uint64_t hash, const Patch *patch)
{
    for (guint i = 0; patch && i < patch->files->len; i++) {
        g_autoptr(GBytes) text = before_patch(path, patch->files->pdata[i]);
        if (text && (!hash || has_hash(text, hash)))
            return g_steal_pointer(&text);
    }
    return hash ? in_git(path, hash) : NULL;
}
