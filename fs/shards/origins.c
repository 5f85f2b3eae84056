#include "fs/shards/origins.h"

#include "merge/model/shard.h"
#include "merge/model/staleness.h"

#include <inttypes.h>

typedef struct {
    char text[32];
} FactKey;

static FactKey key_of(Origin origin)
{
    FactKey key;
    g_snprintf(key.text, sizeof key.text, "imported/%016" PRIx64, origin);
    return key;
}

// 0 if it was never imported.
static int64_t import_time(GHashTable *facts, Origin origin)
{
    GBytes *value = g_hash_table_lookup(facts, key_of(origin).text);
    Wire in = wire_open(value ? span_of_bytes(value) : (Span){NULL, 0});
    return (int64_t)wire_get(&in);
}

void origins_remember(Engine *engine, const Build *build)
{
    FOR_EACH (const StoredTally, stored, build->tallies)
        if (!import_time(engine_state(engine)->facts, stored->key.origin))
            engine_set_fact_number(engine, key_of(stored->key.origin).text, (uint64_t)now());
}

static bool is_shown_in_some_build(const Choice *choice, TallyKey key)
{
    FOR_EACH (const Build, build, choice->object->builds)
        if (build_sequence(build, key) && choice_shows_label(choice, build, key.label))
            return true;
    return false;
}

ImportedCounts origins_judge(GHashTable *facts, const Node *node, const Choice *choice)
{
    ImportedCounts worst = IMPORTED_SHOWN;
    const bool compiled_here = node->notes.path != NULL;
    FOR_EACH (const Build, build, node->object->builds) {
        FOR_EACH (const StoredTally, stored, build->tallies) {
            const TallyKey key = stored->key;
            if (choice_shows_label(choice, build, key.label))
                continue;
            const int64_t imported = import_time(facts, key.origin);
            if (!imported || (compiled_here && node->object->on_disk.compiled > imported) ||
                !build_tally_totals(build, stored).arcs || is_shown_in_some_build(choice, key))
                continue;
            if (!compiled_here || key.label == DEFAULT_LABEL ||
                !label_is_stale(choice->viewpoint.staleness, key.label))
                return IMPORTED_OUT_OF_VIEW;
            worst = IMPORTED_STALE;
        }
    }
    return worst;
}
