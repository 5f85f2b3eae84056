#include "tools/report/baseline.h"

#include "merge/coverage/moved_lines.h"

typedef struct {
    Coverage *coverage;
    const Coverage *baseline;
    GHashTable *by_path;  // the sources of the baseline
    GHashTable *vanished; // a symbol -> the source of the baseline that had it, and is gone now
} Comparing;

// A file that was renamed is known by its functions.
static const Source *earlier_source(const Comparing *comparing, const Source *source)
{
    const Source *before = g_hash_table_lookup(comparing->by_path, source->path);
    before = before ? before : coverage_find(comparing->baseline, source->name);
    for (uint32_t f = 0; !before && f < source->covered.first[POINT_FUNCTION + 1]; f++)
        before = g_hash_table_lookup(comparing->vanished, source->covered.functions[f].symbol);
    return before;
}

static void add_line(GArray **lines, uint32_t line)
{
    *lines = *lines ? *lines : g_array_new(FALSE, FALSE, sizeof line);
    g_array_append_val(*lines, line);
}

static void compare_source(uint32_t index, uint32_t worker, void *context)
{
    (void)worker;
    const Comparing *comparing = context;
    Source *source = comparing->coverage->sources->pdata[index];
    const Source *before = earlier_source(comparing, source);
    g_autoptr(GBytes) old_text = NULL;
    g_autoptr(GBytes) new_text = NULL;
    if (before && before->state == SOURCE_AS_COMPILED && source->state == SOURCE_AS_COMPILED &&
        source_read(before, &old_text) == 0)
        source_read(source, &new_text);
    const CoveredFile *file = &source->covered;
    g_autofree uint32_t *origins =
        before ? moved_lines_find(&before->covered, old_text, file, new_text) : NULL;
    for (uint32_t i = file->first[POINT_LINE]; i < file->first[POINT_LINE + 1]; i++) {
        Point *line = &file->points[i];
        if (!origins || origins[i] == NO_ORIGIN) {
            line->change = LINE_NEW;
        } else if (!line->count != !before->covered.points[origins[i]].count) {
            line->change = line->count ? LINE_GAINED : LINE_LOST;
            add_line(line->count ? &source->gained : &source->lost, line->line);
        }
    }
}

void coverage_compare(Coverage *coverage, const Coverage *baseline)
{
    g_autoptr(GHashTable) by_path = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) vanished = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) present = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (const Source, source, coverage->sources)
        g_hash_table_add(present, source->path);
    FOR_EACH (Source, before, baseline->sources) {
        g_hash_table_insert(by_path, before->path, before);
        if (g_hash_table_contains(present, before->path) || coverage_find(coverage, before->name))
            continue;
        for (uint32_t f = 0; f < before->covered.first[POINT_FUNCTION + 1]; f++) {
            char *symbol = before->covered.functions[f].symbol;
            const bool tells =
                !g_hash_table_contains(vanished, symbol) && !g_str_equal(symbol, "main");
            g_hash_table_insert(vanished, symbol, tells ? before : NULL);
        }
    }
    parallel_each("comparing", coverage->sources->len, compare_source,
                  &(Comparing){coverage, baseline, by_path, vanished});
    FOR_EACH (const Source, source, coverage->sources) {
        FOR_EACH_POINT (line, &source->covered, POINT_LINE) {
            coverage->new_lines.found += line->change == LINE_NEW;
            coverage->new_lines.hit += line->change == LINE_NEW && line->count;
        }
    }
    coverage->whole_lines = coverage->shares.of[POINT_LINE];
    coverage->has_baseline = true;
    coverage->baseline_shares = baseline->shares;
}
