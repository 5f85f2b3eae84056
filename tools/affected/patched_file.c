#include "tools/affected/patched_file.h"

#include "merge/base/digest.h"
#include "merge/base/names.h"
#include "tools/report/root.h"

static void revision_free(void *data)
{
    Revision *revision = data;
    g_clear_pointer(&revision->changed, g_array_unref);
    g_clear_pointer(&revision->tokens, g_array_unref);
    g_clear_pointer(&revision->other_tokens, g_array_unref);
    g_ptr_array_unref(revision->sources);
    g_bytes_unref(revision->compiled);
    g_bytes_unref(revision->other);
    g_free(revision->confirmed);
    g_free(revision->compiled_in);
    g_free(revision->directory);
    g_free(revision);
}

void patched_file_free(void *data)
{
    PatchedFile *patched = data;
    g_ptr_array_unref(patched->revisions);
    g_free(patched->witness);
    g_free(patched);
}

typedef struct {
    PatchedFile *patched;
    const char *names[2]; // the old path, and the new one unless it is the same
    GPtrArray *namesakes; // of CompiledSource
} Finder;

// What is before the patch's name in a source's path, or NULL. The caller frees it.
static char *directory_of(const Finder *finder, const CompiledSource *source)
{
    for (size_t i = 0; i < G_N_ELEMENTS(finder->names) && finder->names[i]; i++) {
        const size_t length = strlen(source->path) - strlen(finder->names[i]);
        if (path_ends_with(source->path, finder->names[i]))
            return length ? g_strndup(source->path, MAX(length - 1, 1))
                          : g_path_get_dirname(source->path);
    }
    return NULL;
}

static bool add_revision(const Finder *finder, const char *directory, GBytes *compiled,
                         GBytes *other, bool is_built)
{
    Revision found = {compiled, other, fingerprint_of(span_of_bytes(compiled)),
                      fingerprint_of(span_of_bytes(other)), is_built};
    FOR_EACH (const Revision, known, finder->patched->revisions)
        if (known->hash == found.hash && known->other_hash == found.other_hash)
            return true;
    g_autoptr(GPtrArray) sources = g_ptr_array_new();
    FOR_EACH (CompiledSource, source, finder->namesakes)
        if (source->hash == found.hash)
            g_ptr_array_add(sources, source);
    if (!sources->len)
        return false;
    g_bytes_ref(compiled);
    g_bytes_ref(other);
    found.sources = g_steal_pointer(&sources);
    found.directory = g_strdup(directory);
    found.compiled_in = directory_of(finder, found.sources->pdata[0]);
    if (g_strcmp0(found.compiled_in, directory) == 0)
        g_clear_pointer(&found.compiled_in, g_free);
    g_ptr_array_add(finder->patched->revisions, g_memdup2(&found, sizeof found));
    return true;
}

static bool add_revisions(const Finder *finder, const char *directory, GBytes *before,
                          GBytes *after)
{
    const bool is_unbuilt = add_revision(finder, directory, before, after, false);
    return add_revision(finder, directory, after, before, true) || is_unbuilt;
}

static bool adds_lines(const PatchFile *file)
{
    for (guint i = 0; i < file->edits->len; i++)
        if (g_array_index(file->edits, PatchEdit, i).added.count)
            return true;
    return false;
}

// Returns whether the file in this directory is the patch's, before it or after it.
static bool try_directory(const Finder *finder, const char *directory)
{
    const PatchFile *file = finder->patched->file;
    bool fits = false;
    for (size_t i = 0; i < G_N_ELEMENTS(finder->names) && finder->names[i]; i++) {
        g_autofree char *path = g_canonicalize_filename(finder->names[i], directory);
        g_autoptr(GBytes) text = source_text_read(path);
        g_autoptr(GBytes) after = text ? patch_apply(file, span_of_bytes(text), false) : NULL;
        g_autoptr(GBytes) before = text ? patch_apply(file, span_of_bytes(text), true) : NULL;
        fits |= before || after;
        const bool found = after && add_revisions(finder, directory, text, after);
        // Without context, a patch that only removes lines fits any text backwards.
        if (before && (!found || adds_lines(file)))
            add_revisions(finder, directory, before, text);
    }
    return fits;
}

// The checkout at hand goes first, since the profile may have been collected in another.
static bool find_text(const Finder *finder)
{
    g_autofree char *here = g_get_current_dir();
    g_autofree char *top = git_top_level(here);
    if ((top && try_directory(finder, top)) || try_directory(finder, here))
        return true;
    bool fits = false;
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    FOR_EACH (const CompiledSource, source, finder->namesakes) {
        g_autofree char *directory = directory_of(finder, source);
        if (directory && g_hash_table_add(tried, (char *)source->path))
            fits |= try_directory(finder, directory);
    }
    return fits;
}

// Whether some object has the file in a text that is neither of the patch's, or is not known.
static bool has_strange_copy(const Finder *finder)
{
    g_autoptr(GHashTable) matched = g_hash_table_new(NULL, NULL); // sources, and their paths
    FOR_EACH (const Revision, revision, finder->patched->revisions) {
        FOR_EACH (CompiledSource, source, revision->sources) {
            g_hash_table_add(matched, source);
            g_hash_table_add(matched, (char *)source->path);
        }
    }
    FOR_EACH (const CompiledSource, source, finder->namesakes) {
        g_autofree char *directory = directory_of(finder, source);
        if (!g_hash_table_contains(matched, source) &&
            (g_hash_table_contains(matched, source->path) || (directory && !source->hash)))
            return true;
    }
    return false;
}

// Where a file lies and how it ends decide how it is built.
static bool is_moved(const PatchFile *file)
{
    g_autofree char *from = g_path_get_dirname(file->old_path);
    g_autofree char *to = g_path_get_dirname(file->new_path);
    const SourceKind kind = source_kind(file->old_path);
    return !g_str_equal(from, to) || kind != source_kind(file->new_path) ||
           (kind != C_SOURCE && kind != CXX_SOURCE);
}

// NULL if it has found the revisions.
static const char *find_revisions(PatchedFile *patched, const CompiledSources *sources)
{
    const PatchFile *file = patched->file;
    if (!file->old_path || file->copied)
        return "it is new";
    if (!file->new_path)
        return "it is deleted";
    if (file->opaque)
        return "the patch does not show its lines";
    if (file->renamed && is_moved(file))
        return "it is renamed";
    const char *const old_name = last_component(file->old_path);
    g_autoptr(GPtrArray) namesakes = g_ptr_array_new();
    g_ptr_array_extend(namesakes, (GPtrArray *)compiled_sources_named(sources, old_name), NULL,
                       NULL);
    if (!g_str_equal(old_name, last_component(file->new_path)))
        g_ptr_array_extend(namesakes, (GPtrArray *)compiled_sources_named(sources, file->new_path),
                           NULL, NULL);
    const Finder finder = {
        patched,
        {file->old_path, g_str_equal(file->old_path, file->new_path) ? NULL : file->new_path},
        namesakes};
    if (!namesakes->len)
        return "no code in the profile is from it, so it may be data, a build file or a header";
    if (!find_text(&finder))
        return "there is no such file here to which the patch applies, forwards or backwards";
    if (!patched->revisions->len || has_strange_copy(&finder))
        return "the profile is not known to be of its text before or after the patch";
    return NULL;
}

PatchedFile *patched_file_new(const PatchFile *file, const CompiledSources *sources)
{
    PatchedFile *patched = g_new(PatchedFile, 1);
    *patched = (PatchedFile){file, g_ptr_array_new_with_free_func(revision_free)};
    const char *doubt = find_revisions(patched, sources);
    if (doubt) {
        g_ptr_array_set_size(patched->revisions, 0);
        reach_widen(&patched->reach, REACH_ALL, 0, doubt);
    }
    return patched;
}

// With these the notes' lines, or their graphs, are not what they seem.
static const Token *find_disguise(Tokens tokens)
{
    for (const Token *at = tokens.first; at < tokens.end; at++) {
        g_autoptr(GArray) inside = at->kind == TOKEN_DIRECTIVE ? directive_read(at) : NULL;
        const Tokens words = inside ? tokens_all(inside) : (Tokens){0};
        if (inside ? token_is(words.first, "line") || words.first->kind == TOKEN_LITERAL ||
                         (token_is(words.first, "pragma") && tokens_find(words, "optimize"))
                   : token_is_attribute(at, "optimize __optimize__"))
            return at;
    }
    return NULL;
}

static void compare_as_c(Revision *revision, const SourceTree *tree, const char *path, Reach *reach)
{
    revision->changed = g_array_new(FALSE, FALSE, sizeof(ChangedDefinition));
    revision->tokens = tokens_read(span_of_bytes(revision->compiled));
    revision->other_tokens = tokens_read(span_of_bytes(revision->other));
    source_tree_mark_traits(tree, path, revision->tokens);
    source_tree_mark_traits(tree, path, revision->other_tokens);
    const Tokens compiled = tokens_all(revision->tokens);
    const Tokens other = tokens_all(revision->other_tokens);
    if (tokens_equal(compiled, other))
        return;
    const Token *lone = tokens_pair_brackets(revision->tokens);
    const Token *disguise = find_disguise(compiled);
    if (lone || tokens_pair_brackets(revision->other_tokens))
        reach_widen(reach, REACH_ALL, lone ? lone->line : 0,
                    "its brackets do not pair up without the preprocessor");
    else if (disguise)
        reach_widen(reach, REACH_ALL, disguise->line,
                    "it sets line numbers or the level of optimisation");
    else
        definitions_compare(compiled, other, revision->kind, revision->changed, reach);
}

void patched_file_compare(PatchedFile *patched, Revision *revision, const SourceTree *tree)
{
    const PatchFile *file = patched->file;
    const char *path = ((const CompiledSource *)revision->sources->pdata[0])->path;
    g_autoptr(GPtrArray) includers = source_tree_includers(tree, path);
    revision->kind = source_kind(path);
    revision->is_included = includers->len || revision->kind == C_HEADER;
    revision->is_mapped_rust = g_str_has_suffix(path, ".rs");
    FOR_EACH (const CompiledSource, source, revision->sources)
        revision->is_mapped_rust &= source->entry == MAPPED_ENTRY;
    Reach reach = {0};
    if (file->renamed)
        reach_widen(&reach, REACH_FILE, 0, "it is renamed");
    if (revision->kind != NOT_C) {
        compare_as_c(revision, tree, path, &reach);
    } else {
        revision->changed = g_array_new(FALSE, FALSE, sizeof(PatchLines));
        for (guint i = 0; i < file->edits->len; i++) {
            const PatchEdit *edit = &g_array_index(file->edits, PatchEdit, i);
            const PatchLines lines = revision->is_built ? edit->added : edit->removed;
            g_array_append_val(revision->changed, lines);
            if (!revision->is_mapped_rust)
                reach_widen(&reach, REACH_FILE, lines.first,
                            "only C and C++ are followed more closely");
        }
    }
    revision->confirmed = g_new0(bool, revision->changed->len);
    revision->reaches_objects = reach.kind == REACH_FILE;
    // An object may take from an included file without a line to show for it.
    reach_widen(&patched->reach,
                revision->reaches_objects && revision->is_included ? REACH_ALL : reach.kind,
                reach.line, reach.reason);
}
