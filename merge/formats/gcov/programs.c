// After the summary's length, each program has its figures, the number of its buckets and of its
// rank sums, and then those. Programs are in the order of their first dumps, as in a plain file.
#include "merge/formats/gcov/programs.h"

enum {
    FIGURES = sizeof(ProgramFigures) / sizeof(uint64_t),
    HEAD = FIGURES + 2,
    BUCKET = sizeof(Bucket) / sizeof(uint64_t),
};

GArray *programs_new(void)
{
    return g_array_set_size(g_array_new(FALSE, FALSE, sizeof(uint64_t)), 1);
}

void programs_append(GArray *programs, const Program *program)
{
    const uint64_t lengths[] = {program->histogram.length, program->ranks.length};
    g_array_append_vals(programs, &program->figures, FIGURES);
    g_array_append_vals(programs, lengths, G_N_ELEMENTS(lengths));
    g_array_append_vals(programs, program->histogram.buckets, program->histogram.length * BUCKET);
    g_array_append_vals(programs, program->ranks.sums, program->ranks.length);
}

uint64_t *programs_finish(GArray *programs)
{
    g_array_index(programs, uint64_t, 0) = programs->len;
    return (uint64_t *)g_array_free(programs, FALSE);
}

static size_t stored_length(const uint64_t *stored)
{
    return HEAD + stored[FIGURES] * BUCKET + stored[FIGURES + 1];
}

// The program at `*at` as it is stored, or NULL. A summary from an archive can hold anything.
static const uint64_t *next_stored(const uint64_t *summary, size_t *at)
{
    *at = MAX(*at, 1);
    if (!summary || *at + HEAD > summary[0])
        return NULL;
    const uint64_t *stored = summary + *at;
    if (MAX(stored[FIGURES], stored[FIGURES + 1]) > BUCKETS_MAX ||
        *at + stored_length(stored) > summary[0])
        return NULL;
    *at += stored_length(stored);
    return stored;
}

static void decode(const uint64_t *stored, Program *program)
{
    program_start(program, (ProgramFigures){stored[0] & UINT32_MAX, stored[1] & UINT32_MAX,
                                            stored[2] & COUNT_MAX, stored[3] & COUNT_MAX,
                                            stored[4] & COUNT_MAX, stored[5] & COUNT_MAX});
    const uint64_t *at = stored + HEAD;
    for (uint64_t i = 0; i < stored[FIGURES]; i++, at += BUCKET)
        histogram_insert(&program->histogram,
                         (Bucket){at[0] & UINT32_MAX, at[1] & COUNT_MAX, at[2] & COUNT_MAX});
    while (program->ranks.length < stored[FIGURES + 1])
        program->ranks.sums[program->ranks.length++] = *at++ & COUNT_MAX;
}

bool programs_next(const uint64_t *summary, size_t *at, Program *program)
{
    const uint64_t *stored = next_stored(summary, at);
    if (stored)
        decode(stored, program);
    return stored != NULL;
}

static guint hash_identity(const void *stored)
{
    return (guint)(*(const uint64_t *)stored);
}

static gboolean same_identity(const void *a, const void *b)
{
    return memcmp(a, b, 2 * sizeof(uint64_t)) == 0;
}

static GHashTable *index_of(const uint64_t *summary)
{
    GHashTable *index = g_hash_table_new(hash_identity, same_identity);
    const uint64_t *stored;
    for (size_t at = 0; (stored = next_stored(summary, &at));)
        g_hash_table_add(index, (void *)stored);
    return index;
}

static const uint64_t *take_partner(GHashTable *index, const uint64_t *stored)
{
    void *partner = NULL;
    g_hash_table_steal_extended(index, stored, &partner, NULL);
    return partner;
}

static void need_ranks(Program *program)
{
    if (program->ranks.length == 0)
        histogram_to_ranks(&program->histogram, &program->ranks);
}

// As if each run had been that much longer.
static void decode_weighted(const uint64_t *stored, uint64_t weight, Program *program)
{
    decode(stored, program);
    if (weight == 1)
        return;
    need_ranks(program);
    program->figures.sum_all = count_times(program->figures.sum_all, weight);
    program->figures.run_max = count_times(program->figures.run_max, weight);
    program->figures.sum_max = count_times(program->figures.sum_max, weight);
    histogram_multiply(&program->histogram, weight);
    for (uint32_t i = 0; i < program->ranks.length; i++)
        program->ranks.sums[i] = count_times(program->ranks.sums[i], weight);
}

static void add_program(Program *sum, Program *added)
{
    need_ranks(sum);
    need_ranks(added);
    sum->figures.runs = count_add(sum->figures.runs, added->figures.runs);
    sum->figures.sum_all = count_add(sum->figures.sum_all, added->figures.sum_all);
    sum->figures.run_max = MAX(sum->figures.run_max, added->figures.run_max);
    sum->figures.sum_max = count_add(sum->figures.sum_max, added->figures.sum_max);
    histogram_add(&sum->histogram, &added->histogram);
    while (sum->ranks.length < added->ranks.length)
        sum->ranks.sums[sum->ranks.length++] = 0;
    for (uint32_t i = 0; i < added->ranks.length; i++)
        sum->ranks.sums[i] = count_add(sum->ranks.sums[i], added->ranks.sums[i]);
}

static uint64_t *add(const uint64_t *held, const uint64_t *added, uint64_t weight)
{
    g_autoptr(GHashTable) single = index_of(added);
    g_autoptr(GHashTable) joined = g_hash_table_new(NULL, NULL);
    GArray *sum = programs_new();
    Program program;
    Program other;
    const uint64_t *stored;
    for (size_t at = 0; (stored = next_stored(held, &at));) {
        const uint64_t *partner = take_partner(single, stored);
        if (!partner) {
            g_array_append_vals(sum, stored, (guint)stored_length(stored));
            continue;
        }
        g_hash_table_add(joined, (void *)partner);
        decode(stored, &program);
        decode_weighted(partner, weight, &other);
        add_program(&program, &other);
        programs_append(sum, &program);
    }
    for (size_t at = 0; (stored = next_stored(added, &at));) {
        if (g_hash_table_contains(joined, stored))
            continue;
        decode_weighted(stored, weight, &program);
        programs_append(sum, &program);
    }
    return programs_finish(sum);
}

static uint64_t *subtract(const uint64_t *whole, const uint64_t *part)
{
    g_autoptr(GHashTable) earlier = index_of(part);
    GArray *rest = programs_new();
    Program program;
    Program other;
    ProgramFigures *figures = &program.figures;
    const uint64_t *stored;
    for (size_t at = 0; (stored = next_stored(whole, &at));) {
        const uint64_t *partner = take_partner(earlier, stored);
        decode(stored, &program);
        if (partner) {
            decode(partner, &other);
            figures->runs -= MIN(figures->runs, other.figures.runs);
            figures->sum_all -= MIN(figures->sum_all, other.figures.sum_all);
            figures->sum_max -= MIN(figures->sum_max, other.figures.sum_max);
            figures->run_max = MIN(figures->run_max, figures->sum_max);
            histogram_subtract(&program.histogram, &other.histogram);
            program.ranks.length = 0;
        }
        if (figures->runs || figures->sum_all)
            programs_append(rest, &program);
    }
    return programs_finish(rest);
}

static int by_identity(const void *a, const void *b)
{
    const uint64_t *x = *(const uint64_t *const *)a;
    const uint64_t *y = *(const uint64_t *const *)b;
    return x[0] != y[0] ? COMPARE(x[0], y[0]) : COMPARE(x[1], y[1]);
}

static uint64_t *make_reproducible(const uint64_t *summary)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    const uint64_t *next;
    for (size_t at = 0; (next = next_stored(summary, &at));)
        g_ptr_array_add(sorted, (void *)next);
    g_ptr_array_sort(sorted, by_identity);
    GArray *stable = programs_new();
    Program program;
    FOR_EACH (const uint64_t, stored, sorted) {
        decode(stored, &program);
        need_ranks(&program);
        histogram_from_ranks(&program.histogram, &program.ranks);
        programs_append(stable, &program);
    }
    return programs_finish(stable);
}

static void each_figure(const uint64_t *summary, FigureVisitor *visit, void *context)
{
    static const char *const names[FIGURES] = {"checksum", "counters", "runs",
                                               "sum_all",  "run_max",  "sum_max"};
    const uint64_t *stored;
    for (size_t at = 0, item = 0; (stored = next_stored(summary, &at)); item++)
        for (size_t i = 0; i < FIGURES; i++)
            visit(item, names[i], stored[i], context);
}

const SummaryRules program_rules = {add, subtract, make_reproducible, each_figure};
