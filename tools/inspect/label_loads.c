#include "tools/inspect/label_loads.h"

#include "merge/counts/compare.h"
#include "tools/cli/report.h"

typedef struct {
    LabelLoad load;
    const Object *object; // the one being counted, and its runs so far
    uint64_t object_runs;
} Counted;

typedef struct {
    Counted *labels;
    const Choice *choice;
    GPtrArray *present; // the Counted of each label of this object
} Counting;

static void count_tally(const Build *build, const StoredTally *stored, uint64_t one, void *context)
{
    (void)one;
    const Counting *counting = context;
    const Choice *choice = counting->choice;
    const Totals totals = build_tally_totals(build, stored);
    Counted *counted = &counting->labels[stored->key.label];
    LabelLoad *load = &counted->load;
    const uint64_t multiplier =
        choice_multiplier(choice, load->id, rules_weight(&choice->rules, load->name));
    load->has_one_multiplier =
        !counted->object || (load->has_one_multiplier && load->multiplier == multiplier);
    load->multiplier = multiplier;
    if (counted->object != choice->object) {
        counted->object = choice->object;
        counted->object_runs = 0;
        g_ptr_array_add(counting->present, counted);
    }
    counted->object_runs = count_add(counted->object_runs, totals.runs);
    load->runs = MAX(load->runs, counted->object_runs);
    load->arcs = count_add(load->arcs, totals.arcs);
    load->weighted = count_add(load->weighted, count_times(totals.arcs, multiplier));
    if (choice->rules.policy != POLICY_PEAK)
        load->shown = count_add(load->shown, count_times(totals.arcs, multiplier));
}

static int by_name(gconstpointer a, gconstpointer b)
{
    return strcmp((*(Counted *const *)a)->load.name, (*(Counted *const *)b)->load.name);
}

// A function goes to the first label, by name, that has as much in it as the view shows.
static void count_peaks(const Choice *choice, GPtrArray *present)
{
    g_auto(Merged) peaks = choice_merge(choice);
    const uint32_t functions = peaks.tally->layout->function_count;
    g_autofree bool *is_won = g_new0(bool, functions + 1);
    g_ptr_array_sort(present, by_name);
    FOR_EACH (Counted, counted, present) {
        Choice alone = *choice;
        alone.viewpoint.only_label = counted->load.id;
        g_auto(Merged) own = choice_merge(&alone);
        for (uint32_t f = 0; f < functions; f++) {
            const uint64_t arcs = tally_function_arcs(own.tally, f);
            if (is_won[f] || arcs != tally_function_arcs(peaks.tally, f))
                continue;
            is_won[f] = true;
            counted->load.shown = count_add(counted->load.shown, arcs);
        }
    }
}

static int busiest_first(gconstpointer a, gconstpointer b)
{
    const LabelLoad *x = a;
    const LabelLoad *y = b;
    return x->arcs != y->arcs ? COMPARE(y->arcs, x->arcs) : strcmp(x->name, y->name);
}

GArray *label_loads(const Profile *profile)
{
    GArray *loads = g_array_new(FALSE, FALSE, sizeof(LabelLoad));
    const Labels *names = profile->viewpoint.labels;
    if (!names)
        return loads;
    g_autofree Counted *labels = g_new0(Counted, labels_count(names));
    for (LabelId id = 0; id < labels_count(names); id++)
        labels[id].load = (LabelLoad){id, labels_name(names, id)};
    g_autoptr(GPtrArray) present = g_ptr_array_new();
    FOR_EACH (const ProfileEntry, entry, profile->entries) {
        if (!entry->object)
            continue;
        const Choice choice = profile_choose(profile, entry);
        Choice unweighted = choice;
        unweighted.rules.weighted_sections = 0;
        g_ptr_array_set_size(present, 0);
        choice_each_tally(&unweighted, count_tally, &(Counting){labels, &choice, present});
        if (choice.rules.policy == POLICY_PEAK && entry->has_counts)
            count_peaks(&choice, present);
    }
    for (LabelId id = 0; id < labels_count(names); id++)
        if (labels[id].object)
            g_array_append_val(loads, labels[id].load);
    g_array_sort(loads, busiest_first);
    return loads;
}

json_t *label_loads_json(const Profile *profile)
{
    g_autoptr(GArray) loads = label_loads(profile);
    uint64_t before = 0;
    uint64_t after = 0;
    for (guint i = 0; i < loads->len; i++) {
        before = count_add(before, g_array_index(loads, LabelLoad, i).arcs);
        after = count_add(after, g_array_index(loads, LabelLoad, i).shown);
    }
    json_t *json = json_array();
    for (guint i = 0; i < loads->len; i++) {
        const LabelLoad *load = &g_array_index(loads, LabelLoad, i);
        json_array_append_new(
            json, json_pack("{so so so sf so sf}", "label", json_text(load->name), "runs",
                            json_count(load->runs), "count", json_count(load->arcs), "share_before",
                            share_of(load->arcs, before), "multiplier",
                            load->has_one_multiplier ? json_count(load->multiplier) : json_null(),
                            "share_after", share_of(load->shown, after)));
    }
    return json;
}

void label_loads_print(const json_t *loads, uint64_t top)
{
    g_autoptr(json_t) busiest = json_array();
    bool is_as_run = true;
    for (size_t i = 0; i < json_array_size(loads); i++) {
        json_t *load = json_array_get(loads, i);
        is_as_run &=
            json_count_at(load, "multiplier") == 1 &&
            json_equal(json_object_get(load, "share_before"), json_object_get(load, "share_after"));
        if (i < top)
            json_array_append(busiest, load);
    }
    report_list("Labels", busiest, json_array_size(loads),
                is_as_run ? ">COUNT=count\t>SHARE=share_before\t>RUNS=runs\tLABEL=label"
                          : ">COUNT=count\t>SHARE=share_before\t>TIMES=multiplier\t"
                            ">NEW SHARE=share_after\t>RUNS=runs\tLABEL=label");
}
