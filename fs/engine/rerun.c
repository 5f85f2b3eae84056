#include "fs/engine/rerun.h"

#include "fs/engine/edit.h"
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

int rerun_begin(Engine *engine, uint64_t session, uint64_t parent, bool replaces)
{
    if (replaces)
        notes_scan(engine);
    const Rerun outer = rerun_of(engine, parent);
    if (!replaces && !outer.session)
        return 0;
    TRY(engine_reserve(engine, 0));
    if (!outer.session)
        snapshot_before_destroying(engine, NULL, EVENT_REPLACE);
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

void rerun_prepare(Engine *engine, const Writer *writer)
{
    if (!rerun_is_going(engine))
        return;
    const Labels *labels = engine_state(engine)->labels;
    const LabelId id = labels_find(labels, writer->label);
    const char *label = id == NO_LABEL ? writer->label : labels_name(labels, id);
    if (is_first_dump(engine, writer, label) && id != NO_LABEL)
        edit_drop_label(engine, id);
}
