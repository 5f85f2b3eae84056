#include "merge/coverage/moved_lines.h"

#include "merge/base/keyed.h"
#include "merge/coverage/source_text.h"

// Past this, the changed middle of a function is taken as new.
#define TABLE_CELLS_MAX (16 * MIB)

// What a line looks like. Lines with different marks are different. The gaps are to the lines of
// code before and after it, and only make a match likelier.
typedef struct {
    uint32_t point;
    uint64_t mark;
    uint32_t gap_before, gap_after;
} Look;

// The lines of a file, function by function. Those outside all functions come last.
typedef struct {
    const CoveredFile *file;
    Look *looks;
    uint32_t *starts;
} Version;

static void version_clear(Version *version)
{
    g_free(version->looks);
    g_free(version->starts);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Version, version_clear)

// Gives each line as a value, with the innermost function around it as the key.
static Keyed *sort_by_function(const CoveredFile *file)
{
    const uint32_t functions = file->first[POINT_FUNCTION + 1];
    const uint32_t count = file->first[POINT_LINE + 1] - file->first[POINT_LINE];
    Keyed *lines = g_new0(Keyed, count + 1);
    g_autofree uint32_t *open = g_new(uint32_t, functions + 1);
    for (uint32_t i = 0, next = 0, depth = 0; i < count; i++) {
        const uint32_t line = file->points[file->first[POINT_LINE] + i].line;
        for (; next < functions && file->points[next].line <= line; next++)
            open[depth++] = next;
        while (depth && file->functions[open[depth - 1]].last_line < line)
            depth--;
        lines[i] =
            (Keyed){depth ? open[depth - 1] : functions, .value = file->first[POINT_LINE] + i};
    }
    keyed_sort(lines, count);
    return lines;
}

static Version version_of(const CoveredFile *file, GBytes *bytes)
{
    const uint32_t functions = file->first[POINT_FUNCTION + 1];
    const uint32_t count = file->first[POINT_LINE + 1] - file->first[POINT_LINE];
    g_autoptr(SourceText) text = bytes ? source_text_new(g_bytes_ref(bytes)) : NULL;
    g_autofree Keyed *lines = sort_by_function(file);
    Version version = {file, g_new0(Look, count + 1), g_new0(uint32_t, functions + 2)};
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t line = file->points[lines[i].value].line;
        const PointRange branches = covered_file_on_line(file, POINT_BRANCH, line);
        version.looks[i] = (Look){lines[i].value, text ? source_text_hash(text, line, line)
                                                       : branches.end - branches.first};
        if (i > 0 && lines[i - 1].key == lines[i].key)
            version.looks[i].gap_before = version.looks[i - 1].gap_after =
                line - file->points[lines[i - 1].value].line;
        version.starts[lines[i].key + 1]++;
    }
    for (uint32_t f = 0; f <= functions; f++)
        version.starts[f + 1] += version.starts[f];
    return version;
}

enum { FULL_LIKENESS = 4 };

static uint32_t likeness(const Look *a, const Look *b)
{
    return a->mark != b->mark
               ? 0
               : 2U + (a->gap_before == b->gap_before) + (a->gap_after == b->gap_after);
}

// Finds the pairs, in order, with the most likeness in all.
static void align_middle(const Look *old, uint32_t old_count, const Look *new, uint32_t new_count,
                         uint32_t *origins)
{
    const size_t width = (size_t)new_count + 1;
    if (!old_count || !new_count || (old_count + 1) * width > TABLE_CELLS_MAX)
        return;
    g_autofree uint32_t *best = g_new0(uint32_t, (old_count + 1) * width);
    for (size_t o = old_count; o-- > 0;) {
        for (size_t n = new_count; n-- > 0;) {
            const uint32_t paired = best[(o + 1) * width + n + 1] + likeness(&old[o], &new[n]);
            const uint32_t skipped = MAX(best[(o + 1) * width + n], best[o * width + n + 1]);
            best[o * width + n] = MAX(paired, skipped);
        }
    }
    for (size_t o = 0, n = 0; o < old_count && n < new_count;) {
        const uint32_t like = likeness(&old[o], &new[n]);
        if (like && best[o * width + n] == best[(o + 1) * width + n + 1] + like)
            origins[new[n++].point] = old[o++].point;
        else if (best[o * width + n] == best[(o + 1) * width + n])
            o++;
        else
            n++;
    }
}

static void align(const Version *before, uint32_t from, const Version *after, uint32_t to,
                  uint32_t *origins)
{
    const Look *old = before->looks + before->starts[from];
    const Look *new = after->looks + after->starts[to];
    uint32_t old_count = before->starts[from + 1] - before->starts[from];
    uint32_t new_count = after->starts[to + 1] - after->starts[to];
    for (; old_count && new_count && likeness(old, new) == FULL_LIKENESS; old_count--, new_count--)
        origins[(new ++)->point] = (old++)->point;
    while (old_count && new_count &&
           likeness(&old[old_count - 1], &new[new_count - 1]) == FULL_LIKENESS)
        origins[new[--new_count].point] = old[--old_count].point;
    align_middle(old, old_count, new, new_count, origins);
}

uint32_t *moved_lines_find(const CoveredFile *before, GBytes *old_text, const CoveredFile *after,
                           GBytes *new_text)
{
    g_auto(Version) old = version_of(before, new_text ? old_text : NULL);
    g_auto(Version) new = version_of(after, old_text ? new_text : NULL);
    uint32_t *origins = g_new(uint32_t, after->first[POINT_LINE + 1] + 1);
    for (uint32_t i = 0; i < after->first[POINT_LINE + 1]; i++)
        origins[i] = NO_ORIGIN;

    // A header that is included in several ways can define one symbol twice. Those pair in order.
    const uint32_t old_functions = before->first[POINT_FUNCTION + 1];
    g_autoptr(GHashTable) by_symbol = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree void **namesakes = g_new(void *, old_functions + 1);
    for (uint32_t f = old_functions; f-- > 0;) {
        namesakes[f] = g_hash_table_lookup(by_symbol, before->functions[f].symbol);
        g_hash_table_insert(by_symbol, before->functions[f].symbol, GUINT_TO_POINTER(f + 1));
    }
    for (uint32_t f = 0; f < after->first[POINT_FUNCTION + 1]; f++) {
        const uint32_t found =
            GPOINTER_TO_UINT(g_hash_table_lookup(by_symbol, after->functions[f].symbol));
        if (!found)
            continue;
        g_hash_table_insert(by_symbol, after->functions[f].symbol, namesakes[found - 1]);
        align(&old, found - 1, &new, f, origins);
    }
    align(&old, old_functions, &new, after->first[POINT_FUNCTION + 1], origins);
    return origins;
}
