#include "fs/engine/rerun.h"

#include "fs/engine/edit.h"
#include "fs/engine/engine_private.h"
#include "fs/engine/notes/notes_link.h"
#include "fs/engine/notes/notes_scan.h"
#include "fs/engine/snapshots.h"

#include <inttypes.h>

#define FACT_RERUNS "reruns" // how many sessions have the next
// Then a session and a slash: its Rerun. With a label after that, it is there once that has dumped.
#define FACT_RERUN "rerun/"

// A session that replaces, or lies inside one that does.
typedef struct {
    uint64_t session, parent; // Each is 0 if there is none.
    bool replaces;
} Rerun;

static char *key_of(uint64_t session, const char *label)
{
    return g_strdup_printf(FACT_RERUN "%" PRIx64 "/%s%s", session, label ? "=" : "",
                           label ? label : "");
}

static Rerun rerun_of(const Engine *engine, uint64_t session)
{
    g_autofree char *key = session ? key_of(session, NULL) : NULL;
    Wire in = wire_open(key ? state_fact(engine_state(engine), key) : (Span){NULL, 0});
    Rerun rerun = {wire_left(&in) > 0 ? session : 0};
    rerun.parent = wire_get(&in);
    rerun.replaces = wire_get(&in);
    return rerun;
}

static uint64_t count_reruns(const Engine *engine)
{
    return state_fact_number(engine_state(engine), FACT_RERUNS);
}

bool rerun_is_going(const Engine *engine)
{
    return count_reruns(engine) > 0;
}

// No dump tells that these were compiled again. If that were found out only after a label has run
// the new data, the label would pass for stale. Waits.
static void refresh_objects_without_counters(Engine *engine)
{
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(NodeId));
    FOR_EACH_VALUE (const Node, node, engine_tree(engine)->nodes)
        if (node->object && node->object->code && !code_has_counters(node->object->code))
            g_array_append_val(ids, node->id);
    for (guint i = 0; i < ids->len; i++)
        notes_refresh(engine, g_array_index(ids, NodeId, i));
}

int rerun_begin(Engine *engine, uint64_t session, uint64_t parent, bool replaces)
{
    if (replaces)
        notes_scan(engine);
    else
        refresh_objects_without_counters(engine);
    const Rerun outer = rerun_of(engine, parent);
    if (!replaces && !outer.session)
        return 0;
    TRY(engine_reserve(engine, 0));
    if (!outer.session)
        snapshot_before_destroying(engine, NULL, EVENT_RESET);
    g_autofree char *key = key_of(session, NULL);
    g_autoptr(GByteArray) value = g_byte_array_new();
    wire_put(value, outer.session);
    wire_put(value, replaces);
    engine_set_fact(engine, key, span_of(value));
    engine_set_fact_number(engine, FACT_RERUNS, count_reruns(engine) + 1);
    return 0;
}

// A session's own fact sorts first, so it is gone even if the disk fills meanwhile.
static void forget(Engine *engine, const char *prefix, uint64_t reruns_left)
{
    g_autoptr(GPtrArray) names = state_fact_names(engine_state(engine), prefix);
    FOR_EACH (const char, name, names) {
        g_autofree char *key = g_strconcat(prefix, name, NULL);
        if (engine_reserve(engine, 0) < 0)
            return;
        engine_set_fact_number(engine, key, 0);
    }
    engine_set_fact_number(engine, FACT_RERUNS, reruns_left);
}

void rerun_end(Engine *engine, uint64_t session)
{
    g_autofree char *prefix = key_of(session, NULL);
    if (rerun_of(engine, session).session)
        forget(engine, prefix, count_reruns(engine) - 1);
}

void rerun_end_all(Engine *engine)
{
    if (rerun_is_going(engine))
        forget(engine, FACT_RERUN, 0);
}

// Notes the label in each replacing session around the writer. Returns whether it was new to any.
static bool is_first_dump(Engine *engine, const Writer *writer, const char *label)
{
    bool is_first = false;
    for (Rerun at = rerun_of(engine, writer->session ? writer->session : writer->started_in);
         at.session; at = rerun_of(engine, at.parent)) {
        g_autofree char *key = key_of(at.session, label);
        if (at.replaces && !state_fact_number(engine_state(engine), key)) {
            engine_set_fact_number(engine, key, 1);
            is_first = true;
        }
    }
    return is_first;
}

static bool marks_label(const Node *node, LabelId label)
{
    if (node && node->object)
        FOR_EACH (const Build, build, node->object->builds)
            if (build_only_marks_labels(build) && build_has_label(build, label))
                return true;
    return false;
}

static const GArray *marking_objects(State *state)
{
    if (state->knows_marking_objects)
        return state->marking_objects;
    state->knows_marking_objects = true;
    g_array_set_size(state->marking_objects, 0);
    FOR_EACH_VALUE (const Node, node, state->live->tree->nodes)
        if (node->object && object_count_builds(node->object) < node->object->builds->len)
            g_array_append_val(state->marking_objects, node->id);
    return state->marking_objects;
}

void rerun_lift_marks(Engine *engine, const char *label, int64_t ran_at)
{
    const GArray *ids = marking_objects(&engine->state);
    const LabelId id = ids->len ? labels_find(engine->state.labels, label) : NO_LABEL;
    for (guint i = 0; id != NO_LABEL && i < ids->len; i++) {
        const Node *node = tree_node(engine_tree(engine), g_array_index(ids, NodeId, i));
        if (marks_label(node, id) && node->object->on_disk.compiled <= ran_at)
            engine_apply(
                engine,
                (Change){.op = OP_DROP, .node = node->id, .label = label, .flags = ONLY_MARKS});
    }
}

void rerun_prepare(Engine *engine, const Writer *writer)
{
    const char *label = writer->label && *writer->label
                            ? writer->label
                            : labels_name(engine->state.labels, DEFAULT_LABEL);
    if (rerun_is_going(engine) && is_first_dump(engine, writer, label))
        edit_drop_label(engine, *writer, label);
    rerun_lift_marks(engine, label, INT64_MAX);
}
