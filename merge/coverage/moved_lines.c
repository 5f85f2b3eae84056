#include "merge/coverage/moved_lines.h"

#include "merge/base/keyed.h"
#include "merge/coverage/source_text.h"

// Past this, the changed middle of a function is taken as new.
#define TABLE_CELLS_MAX (8 * MIB)

// What a line looks like. Lines with different marks are different.
typedef struct {
    uint32_t point;
    uint64_t mark;
    uint32_t gap; // to the next line of code of its function, or 0
    bool ran;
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
        version.looks[i].ran = file->points[lines[i].value].count != 0;
        if (i > 0 && lines[i - 1].key == lines[i].key)
            version.looks[i - 1].gap = line - file->points[lines[i - 1].value].line;
        version.starts[lines[i].key + 1]++;
    }
    for (uint32_t f = 0; f <= functions; f++)
        version.starts[f + 1] += version.starts[f];
    return version;
}

// The best way to pair lines has the most pairs, then the fewest breaks between them, and then the
// fewest gains and losses.
enum { FOR_PAIR = 16, FOR_NO_BREAK = 4, FOR_NO_CHANGE = 1 };

// The best scores for the lines from one of each version on: in all, and if those two are paired.
typedef struct {
    uint32_t best, paired;
} Scores;

static uint32_t score_unbroken(const Look *old, const Look *new, const Scores *next)
{
    return next->paired && old->gap == new->gap ? next->paired + FOR_NO_BREAK : 0;
}

static bool fits_table(uint32_t old_count, uint32_t new_count)
{
    return (uint64_t)old_count * new_count <= TABLE_CELLS_MAX;
}

static void align_middle(const Look *old, uint32_t old_count, const Look *new, uint32_t new_count,
                         uint32_t *origins)
{
    const size_t width = (size_t)new_count + 1;
    if (!old_count || !new_count || !fits_table(old_count, new_count))
        return;
    g_autofree Scores *table = g_new0(Scores, (old_count + 1) * width);
    for (size_t o = old_count; o-- > 0;) {
        for (size_t n = new_count; n-- > 0;) {
            Scores *here = &table[o * width + n];
            const Scores *next = here + width + 1;
            if (old[o].mark == new[n].mark)
                here->paired = FOR_PAIR + (old[o].ran == new[n].ran ? FOR_NO_CHANGE : 0U) +
                               MAX(next->best, score_unbroken(&old[o], &new[n], next));
            const uint32_t skipping = MAX(here[width].best, here[1].best);
            here->best = MAX(here->paired, skipping);
        }
    }
    bool unbroken = false;
    for (size_t o = 0, n = 0; o < old_count && n < new_count;) {
        const Scores *here = &table[o * width + n];
        if (unbroken || (here->paired && here->paired == here->best)) {
            unbroken = score_unbroken(&old[o], &new[n], here + width + 1) > here[width + 1].best;
            origins[new[n++].point] = old[o++].point;
        } else if (here->best == here[width].best) {
            o++;
        } else {
            n++;
        }
    }
}

static bool look_the_same(const Look *old, const Look *new)
{
    return old->mark == new->mark && old->gap == new->gap;
}

// Pairing what looks the same from either end is quick, but blind to a better way. So it is only
// for functions that have not changed, or that are too long for a table.
static void align(const Version *before, uint32_t from, const Version *after, uint32_t to,
                  uint32_t *origins)
{
    const Look *old = before->looks + before->starts[from];
    const Look *new = after->looks + after->starts[to];
    uint32_t old_count = before->starts[from + 1] - before->starts[from];
    uint32_t new_count = after->starts[to + 1] - after->starts[to];
    bool unchanged = old_count == new_count;
    for (uint32_t i = 0; unchanged && i < old_count; i++)
        unchanged = look_the_same(&old[i], &new[i]);
    const bool from_ends = unchanged || !fits_table(old_count, new_count);
    for (; from_ends && old_count && new_count && look_the_same(old, new); old_count--, new_count--)
        origins[(new ++)->point] = (old++)->point;
    while (from_ends && old_count && new_count &&
           look_the_same(&old[old_count - 1], &new[new_count - 1]))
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
