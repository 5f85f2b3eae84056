#include "merge/model/wraps.h"

#include "merge/counts/survey.h"
#include "merge/counts/tally_counts.h"

typedef struct {
    LabelId label;
    uint64_t runs, sum_max;
} WrappedRuns;

struct Wraps {
    GHashTable *by_object; // id -> GArray of WrappedRuns, for the few objects that have any
};

bool sum_max_has_wrapped(const Dialect *dialect, uint64_t sum_max, uint64_t hottest)
{
    return dialect->sum_max_limit == UINT32_MAX && sum_max <= INT32_MAX && hottest > INT32_MAX;
}

Wraps *wraps_new(void)
{
    Wraps *wraps = g_new(Wraps, 1);
    wraps->by_object = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    return wraps;
}

void wraps_free(Wraps *wraps)
{
    g_hash_table_unref(wraps->by_object);
    g_free(wraps);
}

// The tallies of one label lie side by side in a build.
typedef struct {
    uint32_t first, end;
    Totals totals;
} LabelTallies;

static LabelTallies tallies_of(const Build *build, LabelId label)
{
    LabelTallies found = {build_seek(build, (TallyKey){.label = label})};
    for (found.end = found.first; found.end < build->tallies->len; found.end++) {
        const StoredTally *stored = build->tallies->pdata[found.end];
        if (stored->key.label != label)
            break;
        totals_add(&found.totals, build_tally_totals(build, stored), 1);
    }
    return found;
}

static uint64_t hottest_in(const Build *build, LabelTallies tallies)
{
    g_autoptr(Tally) sum = tally_new(build->layout);
    for (uint32_t i = tallies.first; i < tallies.end; i++)
        build_add_tally_to(build, build->tallies->pdata[i], sum, 1);
    g_auto(Counts) counts = {0};
    counts_of_tally(&counts, sum, build->stamp);
    return survey_counts(&counts).hottest;
}

static void find_in_build(const Build *build, GArray **found)
{
    const Dialect *dialect = build->layout->dialect;
    for (uint32_t i = 0; i < build->tallies->len;) {
        const LabelId label = ((const StoredTally *)build->tallies->pdata[i])->key.label;
        const LabelTallies tallies = tallies_of(build, label);
        const WrappedRuns runs = {label, tallies.totals.runs, tallies.totals.sum_max};
        i = tallies.end;
        // No counter is larger than the sum of all, which is known without unpacking.
        if (!sum_max_has_wrapped(dialect, runs.sum_max, tallies.totals.arcs) ||
            !sum_max_has_wrapped(dialect, runs.sum_max, hottest_in(build, tallies)))
            continue;
        if (!*found)
            *found = g_array_new(FALSE, FALSE, sizeof runs);
        g_array_append_val(*found, runs);
    }
}

void wraps_update(Wraps *wraps, uint64_t id, const Object *object)
{
    GArray *found = NULL;
    if (object)
        FOR_EACH (const Build, build, object->builds)
            if (layout_is_for_pgo(build->layout))
                find_in_build(build, &found);
    if (found)
        g_hash_table_insert(wraps->by_object, GSIZE_TO_POINTER(id), found);
    else
        g_hash_table_remove(wraps->by_object, GSIZE_TO_POINTER(id));
}

bool wraps_any(const Wraps *wraps)
{
    return wraps && g_hash_table_size(wraps->by_object);
}

bool wraps_include(const Wraps *wraps, const Build *build, LabelId label)
{
    if (!wraps_any(wraps))
        return false;
    const Totals totals = tallies_of(build, label).totals;
    FOR_EACH_VALUE (const GArray, found, wraps->by_object) {
        for (guint i = 0; i < found->len; i++) {
            const WrappedRuns *runs = &g_array_index(found, WrappedRuns, i);
            if (runs->label == label && runs->runs == totals.runs &&
                runs->sum_max == totals.sum_max)
                return true;
        }
    }
    return false;
}
