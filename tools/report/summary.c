#include "tools/report/summary.h"

#include "tools/cli/report.h"

#include <inttypes.h>

// Unless a row for each file was asked for, the table should fit on a screen.
enum { FILE_ROWS_MAX = 50, RANGES_SHOWN = 6 };

static const PointKind columns[] = {POINT_LINE, POINT_FUNCTION, POINT_BRANCH, POINT_CONDITION};

ShortText share_text(Share share)
{
    return share.found ? percent_text((double)share.hit / (double)share.found) : (ShortText){"-"};
}

// Lines are one range if no other line of code lies between them. Where a patch has left gaps, that
// is not known.
static char *missed_ranges(const Source *source, bool across_gaps, uint32_t most)
{
    GString *text = g_string_new(NULL);
    const CoveredFile *file = &source->covered;
    const Point *end = file->points + file->first[POINT_LINE + 1];
    uint32_t ranges = 0;
    FOR_EACH_POINT (line, file, POINT_LINE) {
        if (line->count)
            continue;
        const uint32_t first = line->line;
        while (line + 1 < end && !line[1].count && (across_gaps || line[1].line == line->line + 1))
            line++;
        if (ranges++ < most)
            g_string_append_printf(text, line->line > first ? "%s%u-%u" : "%s%u",
                                   text->len ? ", " : "", first, line->line);
    }
    if (ranges > most)
        g_string_append_printf(text, " and %u more", ranges - most);
    return g_string_free(text, FALSE);
}

static bool has_column(const Coverage *coverage, PointKind kind)
{
    return kind == POINT_LINE || coverage->shares.of[kind].found;
}

static Table *start_table(const Coverage *coverage, const char *last_headings)
{
    static const char *const headings[POINT_KINDS] = {"functions", "lines", "branches",
                                                      "conditions"};
    g_autoptr(GString) all = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        if (has_column(coverage, columns[i]))
            g_string_append_printf(all, ">%s\t", headings[columns[i]]);
    return table_new(g_string_append(all, last_headings)->str);
}

static void add_row(Table *table, const Coverage *coverage, const Shares *shares, const char *name,
                    const char *last)
{
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        const Share share = shares->of[columns[i]];
        if (has_column(coverage, columns[i]) && share.found)
            table_cell(table, "%" PRIu64 "/%" PRIu64 " %6s", share.hit, share.found,
                       share_text(share).text);
        else if (has_column(coverage, columns[i]))
            table_cell(table, "-");
    }
    table_cell(table, "%s", name);
    table_cell(table, "%s", last);
}

static void add_files(Table *table, const Coverage *coverage, uint32_t most_ranges)
{
    FOR_EACH (const Source, source, coverage->sources) {
        g_autofree char *missed = missed_ranges(source, !coverage->is_of_patch, most_ranges);
        if (source->covered.first[POINT_KINDS])
            add_row(table, coverage, &source->shares, source->name, missed);
    }
}

typedef struct {
    Shares shares;
    uint32_t files;
} DirectorySum;

static int by_name(gconstpointer a, gconstpointer b, void *context)
{
    (void)context;
    return strcmp(a, b);
}

static GTree *sum_directories(const Coverage *coverage)
{
    GTree *sums = g_tree_new_full(by_name, NULL, g_free, g_free);
    FOR_EACH (const Source, source, coverage->sources) {
        g_autofree char *directory = g_path_get_dirname(source->name);
        DirectorySum *sum = g_tree_lookup(sums, directory);
        if (!sum)
            g_tree_insert(sums, g_steal_pointer(&directory), sum = g_new0(DirectorySum, 1));
        shares_add(&sum->shares, &source->shares);
        sum->files++;
    }
    return sums;
}

static void add_directories(Table *table, const Coverage *coverage, GTree *sums)
{
    for (GTreeNode *at = g_tree_node_first(sums); at; at = g_tree_node_next(at)) {
        const DirectorySum *sum = g_tree_node_value(at);
        g_autofree char *name = g_strconcat(g_tree_node_key(at), "/", NULL);
        g_autofree char *files = g_strdup_printf("%u", sum->files);
        add_row(table, coverage, &sum->shares, name, files);
    }
}

static char *join_lines(const GArray *lines)
{
    GString *text = g_string_new(NULL);
    const uint32_t *numbers = (const uint32_t *)lines->data;
    for (guint i = 0; i < lines->len; i++) {
        const uint32_t first = numbers[i];
        while (i + 1 < lines->len && numbers[i + 1] == numbers[i] + 1)
            i++;
        g_string_append_printf(text, numbers[i] > first ? "%s%u-%u" : "%s%u", text->len ? ", " : "",
                               first, numbers[i]);
    }
    return g_string_free(text, FALSE);
}

static void print_changes(const Coverage *coverage)
{
    g_autoptr(Table) table = table_new("change\tfile\tlines");
    uint32_t counts[2] = {0};
    for (int is_gain = 0; is_gain < 2; is_gain++) {
        FOR_EACH (const Source, source, coverage->sources) {
            const GArray *lines = is_gain ? source->gained : source->lost;
            if (!lines)
                continue;
            g_autofree char *joined = join_lines(lines);
            counts[is_gain] += lines->len;
            table_cell(table, "%s", is_gain ? "gained" : "lost");
            table_cell(table, "%s", source->name);
            table_cell(table, "%s", joined);
        }
    }
    print_line("%s", "");
    print_line("Lines went from %s in the baseline to %s: %u lost, %u gained, and %" PRIu64
               " of %" PRIu64 " new ones ran.",
               share_text(coverage->baseline_shares.of[POINT_LINE]).text,
               share_text(coverage->whole_lines).text, counts[0], counts[1],
               coverage->new_lines.hit, coverage->new_lines.found);
    if (counts[0] || counts[1])
        table_print(table);
}

void summary_print(const Coverage *coverage, SummaryRows rows)
{
    g_autoptr(GTree) sums = sum_directories(coverage);
    const bool in_full = rows == ROWS_BY_FILE || (rows == ROWS_AS_FITS && coverage->is_of_patch);
    const bool by_file =
        in_full || (rows == ROWS_AS_FITS &&
                    (coverage->sources->len <= FILE_ROWS_MAX || g_tree_nnodes(sums) == 1));
    g_autoptr(Table) table = start_table(coverage, by_file ? "file\tmissed" : "directory\t>files");
    if (by_file)
        add_files(table, coverage, in_full ? UINT32_MAX : RANGES_SHOWN);
    else
        add_directories(table, coverage, sums);
    add_row(table, coverage, &coverage->shares,
            coverage->is_of_patch ? "total of the patch" : "total", "");
    if (coverage->is_of_patch && !coverage->shares.of[POINT_LINE].found)
        print_line("The patch changes no line of code.");
    else
        table_print(table);
    if (coverage->outside_root && !coverage->is_of_patch)
        print_line("Left out: %u source%s outside %s (see --root).", coverage->outside_root,
                   plural(coverage->outside_root), coverage->root);
    if (coverage->has_baseline)
        print_changes(coverage);
}
