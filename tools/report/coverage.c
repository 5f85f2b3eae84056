#include "tools/report/coverage.h"

#include "fs/base/system.h"
#include "merge/base/names.h"
#include "merge/coverage/exclusions.h"
#include "merge/coverage/sources.h"
#include "tools/profile/profile_store.h"
#include "tools/profile/symbols.h"
#include "tools/report/doubts.h"
#include "tools/report/earlier_text.h"
#include "tools/report/gathering.h"
#include "tools/report/root.h"

#include <fnmatch.h>

static void source_free(void *data)
{
    Source *source = data;
    if (!source)
        return;
    covered_file_clear(&source->covered);
    g_clear_pointer(&source->gained, g_array_unref);
    g_clear_pointer(&source->lost, g_array_unref);
    g_bytes_unref(source->earlier_text);
    g_free(source->path);
    g_free(source);
}

void coverage_free(Coverage *coverage)
{
    g_clear_pointer(&coverage->unmapped_programs, g_ptr_array_unref);
    g_ptr_array_unref(coverage->contradictions);
    g_ptr_array_unref(coverage->outdated_objects);
    g_ptr_array_unref(coverage->objects_without_notes);
    g_ptr_array_unref(coverage->stale_labels);
    g_ptr_array_unref(coverage->labels);
    g_ptr_array_unref(coverage->sources);
    json_decref(coverage->doubts);
    g_free(coverage->root);
    g_free(coverage);
}

int source_read(const Source *source, GBytes **text)
{
    if (source->earlier_text) {
        *text = g_bytes_ref(source->earlier_text);
        return 0;
    }
    return read_file_at(AT_FDCWD, source->path, IMAGE_SIZE_MAX, text);
}

char *source_function_name(const Source *source, uint32_t index)
{
    const CoveredFunction *function = &source->covered.functions[index];
    g_autofree char *name = symbol_demangle(function->symbol, source->path);
    return function->instances > 1 && strchr(name, '<') ? symbol_shared_name(function->symbol)
                                                        : g_steal_pointer(&name);
}

static int by_name(gconstpointer a, gconstpointer b)
{
    return strcmp((*(Source *const *)a)->name, (*(Source *const *)b)->name);
}

Source *coverage_find(const Coverage *coverage, const char *name)
{
    const Source *key = &(Source){.name = name};
    const GPtrArray *sources = coverage->sources;
    Source *const *found =
        sources->len ? bsearch(&key, sources->pdata, sources->len, sizeof key, by_name) : NULL;
    return found ? *found : NULL;
}

void coverage_sum_up(Coverage *coverage)
{
    GPtrArray *sources = coverage->sources;
    coverage->shares = (Shares){0};
    guint kept = 0;
    for (guint i = 0; i < sources->len; i++) {
        Source *source = g_steal_pointer(&sources->pdata[i]);
        if (source && (source->covered.first[POINT_KINDS] || source->gained || source->lost)) {
            source->shares = covered_file_shares(&source->covered);
            shares_add(&coverage->shares, &source->shares);
            sources->pdata[kept++] = source;
        } else {
            source_free(source);
        }
    }
    g_ptr_array_set_size(sources, (gint)kept);
}

// A glob for a directory takes in all below it. One that starts with */ also matches at the root.
static bool glob_matches(const char *typed, const char *path, const char *name)
{
    g_autofree char *glob = g_strdup(g_str_has_prefix(typed, "./") ? typed + 2 : typed);
    if (g_str_has_suffix(glob, "/"))
        glob[strlen(glob) - 1] = '\0';
    return !*glob || g_str_equal(glob, ".") || path_is_within(name, glob) ||
           fnmatch(glob, *glob == '/' ? path : name, FNM_LEADING_DIR) == 0 ||
           (g_str_has_prefix(glob, "*/") && fnmatch(glob + 2, name, FNM_LEADING_DIR) == 0);
}

static bool matches_any(const GPtrArray *globs, const char *path, const char *name)
{
    FOR_EACH (const char, glob, globs)
        if (glob_matches(glob, path, name))
            return true;
    return false;
}

static bool matches_a_source(const char *glob, const GPtrArray *gathered, const char *root)
{
    FOR_EACH (const GatheredSource, source, gathered) {
        const char *name = path_below(source->path, root);
        if (glob_matches(glob, source->path, name ? name : source->path))
            return true;
    }
    return false;
}

// A mistyped glob changes the figures, and with them the verdict of a gate.
static void name_idle_globs(const char *option, const GPtrArray *globs, const GPtrArray *gathered,
                            const char *root)
{
    for (guint i = 0; globs && i < globs->len; i++)
        if (!matches_a_source(globs->pdata[i], gathered, root))
            say("--%s '%s' matches no source; it takes paths from %s", option,
                (const char *)globs->pdata[i], root);
}

bool coverage_options_admit(const CoverageOptions *options, const char *path, const char *name)
{
    return (!options->include || matches_any(options->include, path, name)) &&
           !(options->exclude && matches_any(options->exclude, path, name));
}

typedef struct {
    const CoverageOptions *options;
    Coverage *coverage;
    const GPtrArray *gathered;
    bool is_live; // The times of its compilations are by this machine's clock.
    _Atomic uint32_t outside_root;
} Finishing;

// The date only saves hashing a file. Where there is a hash, the content decides.
static SourceState judge_text(const Finishing *finishing, const GatheredSource *gathered, Span text)
{
    struct stat status;
    if (gathered->hashes_differ)
        return SOURCE_CHANGED;
    if (stat(gathered->path, &status) < 0)
        return SOURCE_AS_COMPILED;
    if (!gathered->hash)
        return gathered->compiled && time_of(status.st_mtim) > gathered->compiled
                   ? SOURCE_NEWER
                   : SOURCE_AS_COMPILED;
    const bool untouched = finishing->is_live && time_of(status.st_ctim) < gathered->compiled;
    return untouched || fingerprint_of(text) == gathered->hash ? SOURCE_AS_COMPILED
                                                               : SOURCE_CHANGED;
}

static void finish_source(uint32_t index, uint32_t worker, void *context)
{
    (void)worker;
    Finishing *finishing = context;
    const CoverageOptions *options = finishing->options;
    const GatheredSource *gathered = finishing->gathered->pdata[index];
    const char *name = path_below(gathered->path, finishing->coverage->root);
    if (gathered->pieces->len == 0)
        return;
    if (!name && !options->unfiltered) {
        finishing->outside_root++;
        return;
    }
    if (!coverage_options_admit(options, gathered->path, name ? name : gathered->path))
        return;
    Source *source = finishing->coverage->sources->pdata[index] = g_new0(Source, 1);
    source->path = g_strdup(gathered->path);
    source->name = source->path + (name ? name - gathered->path : 0);
    source->covered = covered_file_merge(
        (CoveredFile *)gathered->pieces->data, gathered->pieces->len,
        options->unfiltered || finishing->coverage->is_sampled ? NULL : symbol_shared_name);
    g_autoptr(GBytes) text = NULL;
    source->error = -source_read(source, &text);
    source->state = text ? judge_text(finishing, gathered, span_of_bytes(text)) : SOURCE_UNREADABLE;
    if (options->is_baseline && source->state != SOURCE_AS_COMPILED)
        source->earlier_text = earlier_text_find(source->path, gathered->hash, options->patch);
    if (source->earlier_text) {
        g_bytes_unref(text);
        text = g_bytes_ref(source->earlier_text);
        source->state = SOURCE_AS_COMPILED;
    }
    // The markers in today's text say nothing about the lines of an older one.
    if (!text || options->unfiltered || finishing->coverage->is_sampled ||
        (options->is_baseline && source->state != SOURCE_AS_COMPILED))
        return;
    source->unclosed_marker = exclusions_apply(&source->covered, span_of_bytes(text));
    if (!options->with_exceptions && !g_str_has_suffix(source->path, ".c"))
        exclusions_drop_cleanup(&source->covered, span_of_bytes(text));
}

static int refuse_without_notes(const Profile *profile, const Coverage *coverage)
{
    if (profile->entries->len == 0)
        return profile_require_counts(profile);
    if (coverage->objects_without_notes->len == 0 && coverage->unmapped_programs->len)
        return fail(ENOENT,
                    "found no coverage mapping for %s; build with -fcoverage-mapping or "
                    "-Cinstrument-coverage, and give the program with --binary",
                    (const char *)coverage->unmapped_programs->pdata[0]);
    if (coverage->objects_without_notes->len == 0)
        return fail(ENOENT,
                    "%s has no code of a project's own sources; see --root and --unfiltered",
                    profile->name);
    return fail(ENOENT,
                "found no .gcno file for %s, or any other object; compile with --coverage or "
                "-ftest-coverage, or give --notes",
                (const char *)coverage->objects_without_notes->pdata[0]);
}

static int settle_root(const Profile *profile, const CoverageOptions *options,
                       const GPtrArray *gathered, Coverage *coverage)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    g_autoptr(GPtrArray) own = g_ptr_array_new();
    FOR_EACH (const GatheredSource, source, gathered) {
        if (source->pieces->len == 0)
            continue;
        g_ptr_array_add(all, source->path);
        if (!path_is_the_systems(source->path))
            g_ptr_array_add(own, source->path);
    }
    if (all->len == 0)
        return refuse_without_notes(profile, coverage);
    if (coverage->root && root_holds_any(coverage->root, all))
        return 0;
    g_autofree char *found = root_of_sources(own->len ? own : all, profile->real_directory);
    if (coverage->root && !options->is_baseline)
        return fail(ENOENT,
                    "no source of %s lies below %s; if they have moved there, give --map %s=%s",
                    profile->name, coverage->root, found, coverage->root);
    g_free(coverage->root);
    coverage->root = g_steal_pointer(&found);
    return 0;
}

int coverage_load(const Profile *profile, const CoverageOptions *options, Coverage **coverage)
{
    g_autoptr(Coverage) loaded = g_new(Coverage, 1);
    *loaded = (Coverage){.sources = g_ptr_array_new_with_free_func(source_free),
                         .labels = g_ptr_array_new_with_free_func(g_free),
                         .stale_labels = g_ptr_array_new_with_free_func(g_free),
                         .objects_without_notes = g_ptr_array_new_with_free_func(g_free),
                         .outdated_objects = g_ptr_array_new_with_free_func(g_free),
                         .contradictions = g_ptr_array_new_with_free_func(g_free)};
    if (options->root && !(loaded->root = realpath(options->root, NULL)))
        loaded->root = g_canonicalize_filename(options->root, NULL);
    g_autoptr(GPtrArray) gathered = NULL;
    TRY(gather_sources(profile, options, loaded->root, loaded, &gathered));
    names_sort_unique(loaded->objects_without_notes);
    names_sort_unique(loaded->outdated_objects);
    names_sort_unique(loaded->contradictions);
    TRY(settle_root(profile, options, gathered, loaded));

    const StoredProfile *stored = profile_stored(profile);
    Finishing finishing = {options, loaded, gathered, stored && !stored->snapshot};
    g_ptr_array_set_size(loaded->sources, (gint)gathered->len);
    parallel_each("reading sources", gathered->len, finish_source, &finishing);
    loaded->outside_root = finishing.outside_root;
    coverage_sum_up(loaded);
    g_ptr_array_sort(loaded->sources, by_name);
    if (loaded->sources->len == 0 && !options->is_baseline)
        return fail(ENOENT,
                    "no code of %s is left to report; --include and --exclude take paths from %s",
                    profile->name, loaded->root);
    if (!options->is_baseline) {
        name_idle_globs("include", options->include, gathered, loaded->root);
        name_idle_globs("exclude", options->exclude, gathered, loaded->root);
    }
    doubts_collect(loaded, options->is_baseline);
    *coverage = g_steal_pointer(&loaded);
    return 0;
}
