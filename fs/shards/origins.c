#include "fs/shards/origins.h"

#include "merge/model/staleness.h"

#include <inttypes.h>

typedef struct {
    char text[48];
} FactKey;

static FactKey imported_key(Origin origin)
{
    FactKey key;
    g_snprintf(key.text, sizeof key.text, "imported/%016" PRIx64, origin);
    return key;
}

static FactKey outdated_key(Origin origin, const Build *build)
{
    FactKey key;
    g_snprintf(key.text, sizeof key.text, "outdated/%016" PRIx64 "-%08x", origin, build->stamp);
    return key;
}

// 0 if there is no such fact.
static int64_t time_at(GHashTable *facts, FactKey key)
{
    GBytes *value = g_hash_table_lookup(facts, key.text);
    Wire in = wire_open(value ? span_of_bytes(value) : (Span){NULL, 0});
    return (int64_t)wire_get(&in);
}

static int set_once(Engine *engine, FactKey key)
{
    if (time_at(engine_state(engine)->facts, key))
        return 0;
    TRY(engine_reserve(engine, sizeof key));
    engine_set_fact_number(engine, key.text, (uint64_t)now());
    return 0;
}

int origins_remember(Engine *engine, const Choice *theirs)
{
    FOR_EACH (const Build, build, theirs->object->builds) {
        FOR_EACH (const StoredTally, stored, build->tallies) {
            TRY(set_once(engine, imported_key(stored->key.origin)));
            if (!choice_shows_label(theirs, build, stored->key.label))
                TRY(set_once(engine, outdated_key(stored->key.origin, build)));
        }
    }
    return 0;
}

// `default` is not one test, so running it here does not make up for a shard.
static bool has_run_here_again(GHashTable *facts, const Choice *choice, LabelId label)
{
    FOR_EACH (const Build, build, choice->object->builds) {
        if (label == DEFAULT_LABEL || !choice_shows_label(choice, build, label))
            continue;
        for (guint i = build_seek(build, (TallyKey){.label = label}); i < build->tallies->len;
             i++) {
            const TallyKey key = ((const StoredTally *)build->tallies->pdata[i])->key;
            if (key.label != label)
                break;
            if (!time_at(facts, imported_key(key.origin)))
                return true;
        }
    }
    return false;
}

ImportedCounts origins_judge(GHashTable *facts, const Node *node, const Choice *choice)
{
    Choice by_own_code = *choice; // Another object answers for the labels that it makes stale.
    by_own_code.viewpoint.staleness = NULL;
    const bool compiled_here = node->notes.path != NULL;
    ImportedCounts worst = IMPORTED_SHOWN;
    FOR_EACH (const Build, build, node->object->builds) {
        FOR_EACH (const StoredTally, stored, build->tallies) {
            const TallyKey key = stored->key;
            if (choice_shows_label(&by_own_code, build, key.label))
                continue;
            const int64_t imported = time_at(facts, imported_key(key.origin));
            if (!imported || time_at(facts, outdated_key(key.origin, build)) ||
                (compiled_here && node->object->on_disk.compiled > imported) ||
                !build_tally_totals(build, stored).arcs ||
                has_run_here_again(facts, &by_own_code, key.label))
                continue;
            if (!compiled_here || key.label == DEFAULT_LABEL ||
                !label_is_stale(choice->viewpoint.staleness, key.label))
                return IMPORTED_OUT_OF_VIEW;
            worst = IMPORTED_STALE;
        }
    }
    return worst;
}
