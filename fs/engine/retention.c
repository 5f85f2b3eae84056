#include "fs/engine/retention.h"

#include "fs/engine/edit.h"
#include "fs/engine/engine_private.h"
#include "fs/engine/snapshots.h"
#include "merge/model/staleness.h"

// One `rm -r` beside running tests takes many snapshots, and only its first holds everything. So
// those taken before a loss stay a while, in whatever number, up to a bound.
#define GRACE (10 * (60 * NS_PER_SECOND))
enum { GRACE_SNAPSHOTS_MAX = 1000 };

GPtrArray *retention_select(const Engine *engine, Retention retention)
{
    const GPtrArray *snapshots = engine->state.snapshots;
    const int64_t recent = now() - retention.keep_within;
    uint64_t newer = 0;
    FOR_EACH (const Snapshot, snapshot, snapshots)
        newer += snapshot->automatic;
    GPtrArray *selected = g_ptr_array_new();
    FOR_EACH (Snapshot, snapshot, snapshots) {
        if (!snapshot->automatic || --newer < retention.keep_last)
            continue;
        const bool is_kept =
            retention.keep_within && snapshot->time > recent &&
            (!retention.is_default ||
             (newer < GRACE_SNAPSHOTS_MAX && snapshot_loss_after(snapshot) != EVENT_KINDS));
        if (!is_kept)
            g_ptr_array_add(selected, snapshot);
    }
    return selected;
}

static void note_stale(const Choice *choice, const Build *build, LabelId label, void *found)
{
    (void)choice, (void)build, (void)label;
    *(bool *)found = true;
}

// A label that is hidden only for being stale elsewhere may yet show again.
static bool has_counts_that_hold(const Choice *choice, const Build *build)
{
    if (!choice_includes(choice, build))
        return false;
    FOR_EACH (const StoredTally, stored, build->tallies)
        if (!choice_spoils(choice, build, stored->key.label))
            return true;
    return false;
}

// Only the old builds tell that a label is stale, so they stay while one is.
static void age_builds(Engine *engine, Node *node, int64_t before)
{
    const GPtrArray *builds = node->object->builds;
    for (guint i = builds->len; i-- > 0;) {
        const Build *build = builds->pdata[i];
        if (build->last_dump >= before)
            continue;
        const Choice choice = view_choose_unbalanced(engine->state.live, node, NO_LABEL);
        bool has_stale_labels = false;
        choice_each_stale_label(&choice, note_stale, &has_stale_labels);
        if (choice.build && !has_counts_that_hold(&choice, build) && !has_stale_labels)
            engine_apply(engine, (Change){.op = OP_DROP_BUILD, .node = node->id, .build = i});
    }
}

static bool is_of_no_use(const View *view, const Node *node, const Build *build)
{
    if (!build->successor)
        return false;
    const Choice choice = view_choose_unbalanced(view, node, NO_LABEL);
    FOR_EACH (const StoredTally, stored, build->tallies)
        if (label_is_stale(choice.viewpoint.staleness, stored->key.label))
            return false;
    return choice_follows_code(&choice) && !has_counts_that_hold(&choice, build);
}

typedef struct {
    Node *node;
    const Build *build;
} UnusedBuild;

static int by_binary_and_time(gconstpointer a, gconstpointer b)
{
    const Build *x = ((const UnusedBuild *)a)->build;
    const Build *y = ((const UnusedBuild *)b)->build;
    const int order = strcmp(x->binary, y->binary);
    return order ? order : COMPARE(x->last_dump, y->last_dump);
}

void retention_drop_replaced_modules(Engine *engine)
{
    g_autoptr(GArray) unused = g_array_new(FALSE, FALSE, sizeof(UnusedBuild));
    FOR_EACH_VALUE (Node, node, engine_tree(engine)->nodes)
        if (node->object)
            FOR_EACH (const Build, build, node->object->builds)
                if (is_of_no_use(engine->state.live, node, build))
                    g_array_append_val(unused, ((UnusedBuild){node, build}));
    g_array_sort(unused, by_binary_and_time);
    for (guint i = 0; i + 1 < unused->len && engine_reserve(engine, 0) == 0; i++) {
        const UnusedBuild *old = &g_array_index(unused, UnusedBuild, i);
        guint index = 0;
        if (!g_str_equal(old->build->binary, old[1].build->binary))
            continue;
        g_ptr_array_find(old->node->object->builds, old->build, &index);
        engine_apply(engine, (Change){.op = OP_DROP_BUILD, .node = old->node->id, .build = index});
        edit_remove_if_empty(engine, old->node);
    }
}

void retention_delete(Engine *engine, const GPtrArray *snapshots)
{
    int64_t newest_deleted = 0;
    FOR_EACH (const Snapshot, snapshot, snapshots) {
        if (snapshot->automatic)
            newest_deleted = MAX(newest_deleted, snapshot->time);
        snapshot_delete(engine, snapshot);
    }
    // A build is dropped only if a snapshot that stays still has it.
    FOR_EACH_VALUE (Node, node, engine_tree(engine)->nodes)
        if (newest_deleted && node->object && node->object->builds->len > 1 &&
            state_is_held(&engine->state, node->changed))
            age_builds(engine, node, newest_deleted);
}

void retention_tick(Engine *engine)
{
    const State *state = &engine->state;
    const int64_t period = (int64_t)settings_snapshot_every(state->live->settings) * NS_PER_SECOND;
    if (state_is_held(state, state->progress.last_change) || !engine->unheld_since)
        engine->unheld_since = now();
    if (period && now() - engine->unheld_since >= period && engine_reserve(engine, 0) == 0) {
        snapshot_automatic(engine, "periodic");
        engine->unheld_since = now();
    }

    const Retention retention = {settings_snapshot_keep(state->live->settings), GRACE, true};
    g_autoptr(GPtrArray) expired = retention_select(engine, retention);
    g_ptr_array_remove(expired,
                       (Snapshot *)state_snapshot_at(state, state_fact_number(state, FACT_UNDO)));
    if (expired->len)
        retention_delete(engine, expired);
}
