#include "tools/report/patch_lines.h"

#include "fs/base/system.h"
#include "merge/base/names.h"
#include "merge/coverage/source_text.h"
#include "tools/report/doubts.h"

static bool fits(const PatchFile *file, const Source *source)
{
    g_autoptr(GBytes) text = NULL;
    if (source_read(source, &text) < 0)
        return true;
    g_autoptr(GBytes) before = patch_apply(file, span_of_bytes(text), true);
    return before != NULL;
}

static Source *source_at(const Coverage *coverage, const char *path)
{
    const char *name = path_below(path, coverage->root);
    return coverage_find(coverage, name ? name : path);
}

// A patch may have been made in any directory. The root goes first, as it is git's.
static int find_source(const Coverage *coverage, const PatchFile *file, Source **found)
{
    g_autofree char *from_root = g_canonicalize_filename(file->new_path, coverage->root);
    g_autofree char *real = realpath(from_root, NULL);
    *found = source_at(coverage, real ? real : from_root);
    Source *misfit = *found && !fits(file, *found) ? g_steal_pointer(found) : NULL;
    if (*found || (real && !misfit))
        return 0;
    FOR_EACH (Source, source, coverage->sources) {
        if (!path_ends_with(source->path, file->new_path) &&
            !path_ends_with(file->new_path, source->name))
            continue;
        if (!fits(file, source))
            misfit = misfit || !path_ends_with(source->path, file->new_path) ? misfit : source;
        else if (*found)
            return fail(EINVAL, "%s in the patch could be %s or %s; make the patch in %s",
                        file->new_path, (*found)->name, source->name, coverage->root);
        else
            *found = source;
    }
    return *found || !misfit ? 0
                             : fail(EINVAL,
                                    "%s does not have the lines that the patch gives it; is the "
                                    "patch applied, and up to date?",
                                    misfit->path);
}

static bool changes_function(const PatchFile *file, uint32_t first, uint32_t last)
{
    for (guint i = 0; i < file->edits->len; i++) {
        const PatchLines added = g_array_index(file->edits, PatchEdit, i).added;
        if (added.count && added.first <= last && added.first + added.count > first)
            return true;
    }
    return false;
}

// `file` is NULL for a source that the patch leaves alone.
static void limit_source(Source *source, const PatchFile *file)
{
    CoveredFile *covered = &source->covered;
    g_autofree bool *kept = g_new0(bool, covered->first[POINT_KINDS] + 1);
    for (uint32_t i = 0; file && i < covered->first[POINT_KINDS]; i++) {
        const uint32_t line = covered->points[i].line;
        kept[i] = i < covered->first[POINT_FUNCTION + 1]
                      ? changes_function(file, line, covered->functions[i].last_line)
                      : patch_adds_line(file, line);
    }
    covered_file_keep(covered, kept);
}

// Whether the report has code from other files with its ending.
static bool looks_like_code(const Coverage *coverage, const char *path)
{
    const char *ending = strrchr(last_component(path), '.');
    FOR_EACH (const Source, source, coverage->sources)
        if (ending && g_str_has_suffix(source->name, ending))
            return true;
    return false;
}

static bool adds_lines(const PatchFile *file)
{
    return file->opaque || changes_function(file, 1, UINT32_MAX);
}

// Whether it is in a language that has coverage mappings, and seems to hold the body of a function.
// A file that cannot be read may.
static bool may_have_functions(const Coverage *coverage, const char *name)
{
    if (!g_regex_match_simple("[.](rs|c|cc|cpp|cxx|c[+][+]|m|mm|cu|h|hh|hpp|hxx)$", name,
                              G_REGEX_RAW | G_REGEX_CASELESS, 0))
        return false;
    g_autofree char *path = g_canonicalize_filename(name, coverage->root);
    g_autoptr(GBytes) bytes = NULL;
    if (read_file_at(AT_FDCWD, path, IMAGE_SIZE_MAX, &bytes) < 0 &&
        read_file_at(AT_FDCWD, name, IMAGE_SIZE_MAX, &bytes) < 0)
        return true;
    g_autoptr(SourceText) text = source_text_new(g_steal_pointer(&bytes));
    return source_text_may_have_function(text);
}

// All that GCC compiles leaves notes, but a program with a mapping may lie where nobody looked.
static void doubt_unknown_file(Coverage *coverage, const PatchFile *file)
{
    const bool is_grave =
        coverage->has_mappings && adds_lines(file) && may_have_functions(coverage, file->new_path);
    if (is_grave || looks_like_code(coverage, file->new_path))
        doubts_add_unbuilt(coverage, file->new_path, is_grave);
}

int coverage_limit_to_patch(Coverage *coverage, const CoverageOptions *options, const Patch *patch)
{
    g_autoptr(GHashTable) patched = g_hash_table_new(NULL, NULL); // Source -> PatchFile
    FOR_EACH (PatchFile, file, patch->files) {
        Source *source = NULL;
        if (!file->new_path || (file->edits->len == 0 && !file->opaque))
            continue;
        TRY(find_source(coverage, file, &source));
        if (source && file->opaque)
            return fail(EINVAL,
                        "the patch does not show the lines of %s; make it with 'git diff --text' "
                        "or 'diff -ruNa'",
                        source->name);
        if (source)
            g_hash_table_insert(patched, source, file);
        else if (coverage_options_admit(options, file->new_path, file->new_path))
            doubt_unknown_file(coverage, file);
    }
    FOR_EACH (Source, source, coverage->sources)
        limit_source(source, g_hash_table_lookup(patched, source));
    coverage->is_of_patch = true;
    coverage_sum_up(coverage);
    return 0;
}
