#include "tools/inspect/comparison.h"

#include "merge/coverage/pairing.h"

#include <errno.h>
#include <math.h>

// A share of all counts needs the totals, so there are two passes. The second sees only the objects
// that differ.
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
    uint32_t recorded[TREND_COUNT];
} Sides;

static bool are_identical(const Reading *a, const Reading *b)
{
    return a->image && b->image ? g_bytes_equal(a->image, b->image)
                                : counts_are_identical(&a->counts, &b->counts);
}

static void read_pair(uint32_t index, uint32_t worker, void *context)
{
    Comparing *comparing = context;
    ComparedObject *object = &comparing->comparison->objects[index];
    Reading *loaded[2] = {NULL, NULL};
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
        loaded[side] = reading;
        object->arcs[side] = reading->counts.arcs;
        if (reading->counts.runs > comparing->runs[worker][side])
            comparing->runs[worker][side] = reading->counts.runs;
    }
    object->identical = loaded[0] && loaded[1] && are_identical(loaded[0], loaded[1]);
    for (int side = 0; side < 2 && !object->identical; side++)
        if (loaded[side])
            object->held[side] = reading_hold(loaded[side]);
}

// The item is named as the second profile has it, if that has it at all.
static void record_trend(Sides *sides, Trend trend, const uint32_t functions[2],
                         const uint64_t counts[2], double score)
{
    Comparison *comparison = sides->comparison;
    const int side = functions ? functions[1] != UNPAIRED : sides->object->pair.entries[1] != NULL;
    Trends *trends = &(functions ? comparison->function_trends : comparison->object_trends)[trend];
    if (functions)
        sides->recorded[trend]++;
    else
        trends->count++;
    ranking_offer(&trends->best, (Ranked){score,
                                          comparison->profiles[side],
                                          sides->object->pair.entries[side],
                                          functions ? functions[side] : WHOLE_OBJECT,
                                          {counts[0], counts[1]}});
}

// `functions` is NULL for the whole object.
static void record_heat(Sides *sides, const uint32_t functions[2], const uint64_t arcs[2],
                        bool comparable)
{
    const uint64_t *totals = sides->comparison->arcs;
    const double rise = share_of(arcs[1], totals[1]) - share_of(arcs[0], totals[0]);
    if (!arcs[0] != !arcs[1])
        record_trend(sides, arcs[1] ? TREND_GAINED : TREND_LOST, functions, arcs, fabs(rise));
    else if (comparable && arcs[0] != arcs[1])
        record_trend(sides,
                     (rise != 0 ? rise > 0 : arcs[1] > arcs[0]) ? TREND_HOTTER : TREND_COLDER,
                     functions, arcs, fabs(rise));
}

static void record_calls(Sides *sides, const uint32_t functions[2], const uint64_t arcs[2],
                         bool agree)
{
    uint64_t calls[2];
    for (int side = 0; side < 2; side++) {
        Reading *reading = sides->readings[side];
        if (!reading_solve(reading, &reading->counts.layout.functions[functions[side]])) {
            if (!agree)
                record_trend(sides, TREND_UNKNOWN, functions, arcs, (double)MAX(arcs[0], arcs[1]));
            return;
        }
        calls[side] = flow_calls(&reading->flow);
    }
    record_trend(sides, calls[0] == calls[1] ? TREND_SAME_CALLS : TREND_CALLS, functions, calls,
                 fabs((double)calls[1] - (double)calls[0]));
}

static void compare_ranges(Sides *sides, RecordRange x, RecordRange y)
{
    const Counts *a = &sides->readings[0]->counts;
    const Counts *b = &sides->readings[1]->counts;
    const uint64_t *totals = sides->comparison->arcs;
    sides->object->differences |= compare_records(a, x, b, y);
    sides->object->overlap +=
        arcs_overlap(counts_arcs_in(a, x), totals[0], counts_arcs_in(b, y), totals[1]);
}

static void compare_partners(Sides *sides, const uint32_t functions[2], bool rebuilt)
{
    const Counts *a = &sides->readings[0]->counts;
    const Counts *b = &sides->readings[1]->counts;
    const Function *x = &a->layout.functions[functions[0]];
    const Function *y = &b->layout.functions[functions[1]];
    const uint64_t sums[] = {arcs_sum(counts_arcs(a, x)), arcs_sum(counts_arcs(b, y))};
    const bool agree = !rebuilt || functions_agree(&a->layout, x, &b->layout, y);
    if (agree)
        compare_ranges(sides, function_records(x), function_records(y));
    record_heat(sides, functions, sums, agree);
    if (rebuilt && (sums[0] || sums[1]))
        record_calls(sides, functions, sums, agree);
}

static void record_single(Sides *sides, int side, uint32_t index)
{
    const Counts *counts = &sides->readings[side]->counts;
    uint32_t functions[] = {UNPAIRED, UNPAIRED};
    uint64_t arcs[] = {0, 0};
    functions[side] = index;
    arcs[side] = arcs_sum(counts_arcs(counts, &counts->layout.functions[index]));
    if (!sides->object->pair.entries[!side])
        record_heat(sides, functions, arcs, false);
    else if (arcs[side])
        record_trend(sides, TREND_ONE_BUILD, functions, arcs, (double)arcs[side]);
}

static void compare_builds(Sides *sides)
{
    const Layout *a = &sides->readings[0]->counts.layout;
    const Layout *b = &sides->readings[1]->counts.layout;
    const NotesIndex *index = sides->comparison->notes;
    for (int side = 0; side < 2; side++)
        reading_find_notes(sides->readings[side], index);
    g_autofree uint32_t *partners =
        pair_functions(reading_names(sides->readings[0]), reading_names(sides->readings[1]));
    g_autofree bool *paired = g_new0(bool, a->function_count + 1);
    sides->object->differences |= 1U << DIFFER_BUILD;
    for (uint32_t f = 0; f < b->function_count; f++) {
        if (partners[f] == UNPAIRED) {
            record_single(sides, 1, f);
        } else {
            paired[partners[f]] = true;
            compare_partners(sides, (const uint32_t[]){partners[f], f}, true);
        }
    }
    for (uint32_t f = 0; f < a->function_count; f++)
        if (!paired[f])
            record_single(sides, 0, f);
}

static void compare_counts(Sides *sides)
{
    const Counts *a = &sides->readings[0]->counts;
    const Counts *b = &sides->readings[1]->counts;
    sides->object->differences = (Differences)(a->runs != b->runs) << DIFFER_RUNS |
                                 (Differences)(a->sum_max != b->sum_max) << DIFFER_SUM_MAX;
    record_heat(sides, NULL, sides->object->arcs, true);
    if (!layout_matches(&a->layout, &b->layout)) {
        compare_builds(sides);
        return;
    }
    compare_ranges(sides, layout_own_records(&a->layout), layout_own_records(&b->layout));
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
    const ProfileEntry *const *entries = object->pair.entries;
    for (int side = 0; side < 2 && !object->identical; side++)
        if (entries[side])
            reading_resume(sides.readings[side], comparison->profiles[side], entries[side],
                           &object->held[side]);

    if (object->identical) {
        object->overlap = share_of(object->arcs[0], MAX(comparison->arcs[0], comparison->arcs[1]));
    } else if (entries[0] && entries[1]) {
        compare_counts(&sides);
    } else {
        const int side = entries[1] != NULL;
        record_trend(&sides, side ? TREND_GAINED : TREND_LOST, NULL, object->arcs,
                     share_of(object->arcs[side], comparison->arcs[side]));
        for (uint32_t f = 0; f < sides.readings[side]->counts.layout.function_count; f++)
            record_single(&sides, side, f);
    }
    for (Trend trend = 0; trend < TREND_COUNT; trend++)
        if (sides.recorded[trend])
            comparison->function_trends[trend].count += sides.recorded[trend];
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
        held_counts_clear(&comparison->objects[i].held[0]);
        held_counts_clear(&comparison->objects[i].held[1]);
    }
    g_free(comparison->objects);
    for (size_t i = 0; i < G_N_ELEMENTS(comparison->object_trends); i++)
        ranking_clear(&comparison->object_trends[i].best);
    for (size_t i = 0; i < G_N_ELEMENTS(comparison->function_trends); i++)
        ranking_clear(&comparison->function_trends[i].best);
}
