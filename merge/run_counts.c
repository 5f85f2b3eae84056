#include "merge/run_counts.h"

// Beyond this much work, there are so many programs that any count could be a sum of theirs.
#define SUMS_WORK_MAX (UINT64_C(1) << 24)

// The objects with one run count.
typedef struct {
    uint64_t runs, objects, arcs, sum_max;
    bool has_main;
    RunsVerdict verdict;
} Group;

// Clang's runtime counts a run in only one of the program's files.
static bool counts_runs(const Survey *survey)
{
    return survey->version && !dialects[survey->dialect].clang;
}

static GHashTable *group_by_runs(const Survey *surveys, uint32_t count)
{
    GHashTable *groups = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    for (const Survey *survey = surveys; survey < surveys + count; survey++) {
        if (!counts_runs(survey))
            continue;
        Group *group = g_hash_table_lookup(groups, &survey->runs);
        if (!group) {
            group = g_memdup2(&(Group){survey->runs}, sizeof(Group));
            g_hash_table_insert(groups, &group->runs, group);
        }
        group->objects++;
        group->has_main |= survey->has_main;
        group->arcs = count_add(group->arcs, survey->arcs);
        group->sum_max = MAX(group->sum_max, survey->sum_max);
    }
    return groups;
}

static bool is_sum_of(uint64_t runs, const GArray *programs)
{
    if (programs->len == 1)
        return runs == g_array_index(programs, uint64_t, 0);
    if (runs * programs->len > SUMS_WORK_MAX)
        return true;
    g_autofree bool *reachable = g_new0(bool, runs + 1);
    reachable[0] = true;
    for (guint i = 0; i < programs->len && !reachable[runs]; i++) {
        const uint64_t step = g_array_index(programs, uint64_t, i);
        for (uint64_t sum = runs; step && sum >= step; sum--)
            reachable[sum] |= reachable[sum - step];
    }
    return reachable[runs];
}

// `sum_max` adds up the hottest counter of each run. A program or shared library holds that counter
// itself; objects that do not were linked with others.
static bool stands_alone(const Group *group)
{
    return group->sum_max <= group->arcs;
}

// The group with the most runs whose hottest counters are in no object that has as many, or NULL.
static const Group *find_bereft(GHashTable *groups)
{
    const Group *bereft = NULL;
    FOR_EACH_VALUE (const Group, group, groups) {
        if (stands_alone(group) || (bereft && bereft->runs > group->runs))
            continue;
        uint64_t arcs = 0;
        FOR_EACH_VALUE (const Group, other, groups)
            arcs = count_add(arcs, other->runs >= group->runs ? other->arcs : 0);
        if (arcs < group->sum_max && group->has_main)
            bereft = group;
    }
    return bereft;
}

uint64_t judge_run_counts(const Survey *surveys, uint32_t count, RunsVerdict *verdicts)
{
    g_autoptr(GHashTable) groups = group_by_runs(surveys, count);
    const Group *usual = NULL;
    uint64_t objects = 0;
    FOR_EACH_VALUE (const Group, group, groups) {
        objects += group->objects;
        if (!usual || group->objects > usual->objects ||
            (group->objects == usual->objects && group->runs > usual->runs))
            usual = group;
    }
    g_autoptr(GArray) programs = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (uint32_t i = 0; i < count; i++)
        if (surveys[i].has_main && counts_runs(&surveys[i]))
            g_array_append_val(programs, surveys[i].runs);
    // Where no main is instrumented, only a clear majority says what is usual.
    if (!usual || (programs->len == 0 && 4 * usual->objects < 3 * objects))
        return 0;
    if (programs->len == 0)
        g_array_append_val(programs, usual->runs);
    if (programs->len == 1)
        usual = g_hash_table_lookup(groups, programs->data);

    uint64_t unexplained_runs = 0;
    uint64_t unexplained_objects = 0;
    FOR_EACH_VALUE (Group, group, groups) {
        if (is_sum_of(group->runs, programs))
            continue;
        group->verdict = stands_alone(group) && stands_alone(usual) ? RUNS_ODD : RUNS_WRONG;
        unexplained_runs += group->runs * group->objects;
        unexplained_objects += group->objects;
    }
    // Programs that share one main divide its runs among their own objects.
    const bool share_main = unexplained_objects > 1 && unexplained_runs == usual->runs;
    // Another program's build of an object explains its runs, but not where the hot counts went.
    const Group *bereft = find_bereft(groups);
    for (uint32_t i = 0; i < count; i++) {
        const Survey *survey = &surveys[i];
        const Group *group = g_hash_table_lookup(groups, &survey->runs);
        if (!counts_runs(survey))
            continue;
        if (bereft && survey->arcs == 0 && survey->runs < bereft->runs)
            verdicts[i] = RUNS_WRONG;
        else if (!share_main)
            verdicts[i] = group->verdict;
    }
    return bereft ? bereft->runs : usual->runs;
}
