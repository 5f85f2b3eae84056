#include "tools/inspect/comparison.h"

#include "merge/coverage/pairing.h"

#include <errno.h>
#include <math.h>

// Shares need the totals, so there are two passes. The second sees only the objects that differ.
typedef struct {
    Comparison *comparison;
    Readings readings[2];
    uint64_t runs[WORKERS_MAX][2];
    atomic_bool damaged;
} Comparing;

// One pair of objects in the second pass.
typedef struct {
    Comparison *comparison;
    ComparedObject *object;
    Reading *readings[2];
    uint32_t noted[TREND_COUNT];
} Sides;

static void read_pair(uint32_t index, uint32_t worker, void *context)
{
    Comparing *comparing = context;
    ComparedObject *object = &comparing->comparison->objects[index];
    for (int side = 0; side < 2; side++) {
        Reading *reading = &comparing->readings[side].of[worker];
        if (!object->pair.entries[side])
            continue;
        if (!reading_load(reading, comparing->comparison->profiles[side],
                          object->pair.entries[side])) {
            reading_complain(reading);
            comparing->damaged = true;
            continue;
        }
        object->arcs[side] = reading->dump.arcs;
        object->images[side] = g_bytes_ref(reading->image);
        if (reading->dump.runs > comparing->runs[worker][side])
            comparing->runs[worker][side] = reading->dump.runs;
    }
    if (object->images[0] && object->images[1] &&
        g_bytes_equal(object->images[0], object->images[1])) {
        g_clear_pointer(&object->images[0], g_bytes_unref);
        g_clear_pointer(&object->images[1], g_bytes_unref);
    }
}

// It is named as the second profile has it, if that has it at all.
static void note(Sides *sides, Trend trend, const uint32_t functions[2], const uint64_t counts[2],
                 double score)
{
    Comparison *comparison = sides->comparison;
    const int side = functions ? functions[1] != UNPAIRED : sides->object->pair.entries[1] != NULL;
    Trends *trends = &(functions ? comparison->function_trends : comparison->object_trends)[trend];
    if (functions)
        sides->noted[trend]++;
    else
        trends->count++;
    ranking_offer(&trends->best, (Ranked){score,
                                          comparison->profiles[side],
                                          sides->object->pair.entries[side],
                                          functions ? functions[side] : WHOLE_OBJECT,
                                          {counts[0], counts[1]}});
}

// `functions` is NULL for the whole object.
static void note_heat(Sides *sides, const uint32_t functions[2], const uint64_t arcs[2],
                      bool comparable)
{
    const uint64_t *totals = sides->comparison->arcs;
    const double rise = share_of(arcs[1], totals[1]) - share_of(arcs[0], totals[0]);
    if (!arcs[0] != !arcs[1])
        note(sides, arcs[1] ? TREND_GAINED : TREND_LOST, functions, arcs, fabs(rise));
    else if (comparable && arcs[0] != arcs[1])
        note(sides, (rise != 0 ? rise > 0 : arcs[1] > arcs[0]) ? TREND_HOTTER : TREND_COLDER,
             functions, arcs, fabs(rise));
}

static void note_calls(Sides *sides, const uint32_t functions[2], const uint64_t arcs[2],
                       bool agree)
{
    uint64_t calls[2];
    for (int side = 0; side < 2; side++) {
        Reading *reading = sides->readings[side];
        if (!reading_solve(reading, &reading->dump.layout.functions[functions[side]])) {
            if (!agree)
                note(sides, TREND_UNKNOWN, functions, arcs, (double)MAX(arcs[0], arcs[1]));
            return;
        }
        calls[side] = flow_calls(&reading->flow);
    }
    note(sides, calls[0] == calls[1] ? TREND_SAME_CALLS : TREND_CALLS, functions, calls,
         fabs((double)calls[1] - (double)calls[0]));
}

static void compare_partners(Sides *sides, const uint32_t functions[2], bool rebuilt)
{
    const Dump *a = &sides->readings[0]->dump;
    const Dump *b = &sides->readings[1]->dump;
    const Function *x = &a->layout.functions[functions[0]];
    const Function *y = &b->layout.functions[functions[1]];
    const DumpArcs arcs[] = {dump_arcs(a, x), dump_arcs(b, y)};
    const uint64_t sums[] = {arcs_sum(arcs[0]), arcs_sum(arcs[1])};
    const bool agree = !rebuilt || functions_agree(&a->layout, x, &b->layout, y);
    if (agree) {
        const uint64_t *totals = sides->comparison->arcs;
        sides->object->differences |= compare_functions(a, x, b, y);
        sides->object->overlap += arcs_overlap(arcs[0], totals[0], arcs[1], totals[1]);
    }
    note_heat(sides, functions, sums, agree);
    if (rebuilt && (sums[0] || sums[1]))
        note_calls(sides, functions, sums, agree);
}

static void note_single(Sides *sides, int side, uint32_t index)
{
    const Dump *dump = &sides->readings[side]->dump;
    uint32_t functions[] = {UNPAIRED, UNPAIRED};
    uint64_t arcs[] = {0, 0};
    functions[side] = index;
    arcs[side] = arcs_sum(dump_arcs(dump, &dump->layout.functions[index]));
    if (!sides->object->pair.entries[!side])
        note_heat(sides, functions, arcs, false);
    else if (arcs[side])
        note(sides, TREND_ONE_BUILD, functions, arcs, (double)arcs[side]);
}

static void compare_builds(Sides *sides)
{
    const Layout *a = &sides->readings[0]->dump.layout;
    const Layout *b = &sides->readings[1]->dump.layout;
    const NotesIndex *index = sides->comparison->notes;
    g_autofree uint32_t *partners =
        pair_functions(a, reading_find_notes(sides->readings[0], index), b,
                       reading_find_notes(sides->readings[1], index));
    g_autofree bool *paired = g_new0(bool, a->function_count + 1);
    sides->object->differences |= 1U << DIFFER_BUILD;
    for (uint32_t f = 0; f < b->function_count; f++) {
        if (partners[f] == UNPAIRED) {
            note_single(sides, 1, f);
        } else {
            paired[partners[f]] = true;
            compare_partners(sides, (const uint32_t[]){partners[f], f}, true);
        }
    }
    for (uint32_t f = 0; f < a->function_count; f++)
        if (!paired[f])
            note_single(sides, 0, f);
}

static void compare_dumps(Sides *sides)
{
    const Dump *a = &sides->readings[0]->dump;
    const Dump *b = &sides->readings[1]->dump;
    sides->object->differences = (Differences)(a->runs != b->runs) << DIFFER_RUNS |
                                 (Differences)(a->sum_max != b->sum_max) << DIFFER_SUM_MAX;
    note_heat(sides, NULL, sides->object->arcs, true);
    if (!layout_matches(&a->layout, &b->layout)) {
        compare_builds(sides);
        return;
    }
    for (uint32_t f = 0; f < a->layout.function_count; f++)
        compare_partners(sides, (const uint32_t[]){f, f}, false);
}

static void compare_pair(uint32_t index, uint32_t worker, void *context)
{
    Comparing *comparing = context;
    Comparison *comparison = comparing->comparison;
    ComparedObject *object = &comparison->objects[index];
    Sides sides = {comparison,
                   object,
                   {&comparing->readings[0].of[worker], &comparing->readings[1].of[worker]}};
    for (int side = 0; side < 2; side++)
        if (object->images[side])
            reading_resume(sides.readings[side], comparison->profiles[side],
                           object->pair.entries[side], object->images[side]);

    if (object->images[0] && object->images[1]) {
        compare_dumps(&sides);
    } else if (object->images[0] || object->images[1]) {
        const int side = object->images[1] != NULL;
        note(&sides, side ? TREND_GAINED : TREND_LOST, NULL, object->arcs,
             share_of(object->arcs[side], comparison->arcs[side]));
        for (uint32_t f = 0; f < sides.readings[side]->dump.layout.function_count; f++)
            note_single(&sides, side, f);
    } else {
        object->overlap = share_of(object->arcs[0], MAX(comparison->arcs[0], comparison->arcs[1]));
    }
    for (Trend trend = 0; trend < TREND_COUNT; trend++)
        if (sides.noted[trend])
            comparison->function_trends[trend].count += sides.noted[trend];
}

static int compare(Comparison *comparison, Comparing *comparing)
{
    parallel_each("reading", comparison->object_count, read_pair, comparing);
    if (comparing->damaged)
        return -EINVAL;
    for (int side = 0; side < 2; side++) {
        for (uint32_t i = 0; i < comparison->object_count; i++)
            comparison->arcs[side] =
                count_add(comparison->arcs[side], comparison->objects[i].arcs[side]);
        for (uint32_t worker = 0; worker < WORKERS_MAX; worker++)
            comparison->runs[side] = MAX(comparison->runs[side], comparing->runs[worker][side]);
    }
    parallel_each("comparing", comparison->object_count, compare_pair, comparing);

    comparison->equal = true;
    comparison->overlap = !comparison->arcs[0] && !comparison->arcs[1];
    for (uint32_t i = 0; i < comparison->object_count; i++) {
        const ComparedObject *object = &comparison->objects[i];
        comparison->overlap = MIN(1, comparison->overlap + object->overlap);
        comparison->equal &=
            !object->differences && object->pair.entries[0] && object->pair.entries[1];
    }
    return 0;
}

int comparison_run(Comparison *comparison, const Profile *first, const Profile *second,
                   const NotesIndex *notes, uint64_t top)
{
    g_autoptr(GArray) pairs = profile_pairs(first, second, NULL);
    *comparison =
        (Comparison){{first, second}, notes, g_new0(ComparedObject, pairs->len), pairs->len};
    for (guint i = 0; i < pairs->len; i++)
        comparison->objects[i].pair = g_array_index(pairs, EntryPair, i);
    for (size_t i = 0; i < G_N_ELEMENTS(comparison->object_trends); i++)
        ranking_init(&comparison->object_trends[i].best, top);
    for (size_t i = 0; i < G_N_ELEMENTS(comparison->function_trends); i++)
        ranking_init(&comparison->function_trends[i].best, top);

    Comparing comparing = {comparison};
    const int status = compare(comparison, &comparing);
    readings_clear(&comparing.readings[0]);
    readings_clear(&comparing.readings[1]);
    return status;
}

void comparison_clear(Comparison *comparison)
{
    for (uint32_t i = 0; i < comparison->object_count; i++) {
        g_bytes_unref(comparison->objects[i].images[0]);
        g_bytes_unref(comparison->objects[i].images[1]);
    }
    g_free(comparison->objects);
    for (size_t i = 0; i < G_N_ELEMENTS(comparison->object_trends); i++)
        ranking_clear(&comparison->object_trends[i].best);
    for (size_t i = 0; i < G_N_ELEMENTS(comparison->function_trends); i++)
        ranking_clear(&comparison->function_trends[i].best);
}
