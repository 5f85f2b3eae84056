#include "fs/shards/origins.h"

#include "merge/model/staleness.h"
#include "merge/model/succession.h"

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

bool origins_was_imported(GHashTable *facts, Origin origin)
{
    return time_at(facts, imported_key(origin)) != 0;
}

#define FACT_STARTS "starts/" // then the origin of a stream: those of its starts

static FactKey starts_key(Origin origin)
{
    FactKey key;
    g_snprintf(key.text, sizeof key.text, FACT_STARTS "%016" PRIx64, origin);
    return key;
}

int origins_remember_starts(Engine *engine, Origin stream, const GArray *starts)
{
    g_autoptr(GByteArray) value = g_byte_array_new();
    for (guint i = 0; i < starts->len; i++)
        wire_put(value, g_array_index(starts, Origin, i));
    TRY(engine_reserve(engine, value->len));
    for (guint i = 0; i < starts->len; i++)
        if (state_fact(engine_state(engine), starts_key(g_array_index(starts, Origin, i)).text)
                .size)
            engine_set_fact_number(engine, starts_key(g_array_index(starts, Origin, i)).text, 0);
    engine_set_fact(engine, starts_key(stream).text, span_of(value));
    return 0;
}

static bool holds_origin(const Engine *engine, Origin origin)
{
    FOR_EACH_VALUE (const Node, node, engine_tree(engine)->nodes)
        if (node->object)
            FOR_EACH (const Build, build, node->object->builds)
                FOR_EACH (const StoredTally, stored, build->tallies)
                    if (stored->key.origin == origin)
                        return true;
    return false;
}

bool origins_hold_longer_stream(const Engine *engine, Origin stream)
{
    g_autoptr(GPtrArray) names = state_fact_names(engine_state(engine), FACT_STARTS);
    FOR_EACH (const char, name, names) {
        const Origin longer = g_ascii_strtoull(name, NULL, 16);
        Wire in = wire_open(state_fact(engine_state(engine), starts_key(longer).text));
        while (wire_left(&in) > 0 && !in.failed)
            if (wire_get(&in) == stream && holds_origin(engine, longer))
                return true;
    }
    return false;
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

// Marks are never shown. They stand for the label's counts in other objects.
static bool is_left_out(const Choice *choice, const Build *build, LabelId label)
{
    return build_only_marks_labels(build)
               ? choice_follows_code(choice) &&
                     succession_spoils(build, choice_compilation(choice), label)
               : !choice_shows_label(choice, build, label);
}

// A label that ran none of an object's code may still have read its data.
static bool tally_matters(const Choice *choice, const Build *build, const StoredTally *stored)
{
    return build_tally_totals(build, stored).arcs ||
           succession_explain(build, choice_compilation(choice), stored->key.label, NULL) ==
               CHANGE_DATA;
}

// 0 if no shard has come with other data for this object than the store had.
static int64_t when_other_data_came(GHashTable *facts, const Object *object)
{
    FOR_EACH (const Build, build, object->builds) {
        if (!build_only_marks_labels(build))
            continue;
        FOR_EACH (const StoredTally, stored, build->tallies) {
            const int64_t imported = time_at(facts, imported_key(stored->key.origin));
            if (imported && !time_at(facts, outdated_key(stored->key.origin, build)))
                return imported;
        }
    }
    return 0;
}

ImportedCounts origins_judge(GHashTable *facts, const Node *node, const Choice *choice)
{
    Choice by_own_code = *choice; // Another object answers for the labels that it makes stale.
    by_own_code.viewpoint.staleness = NULL;
    const bool compiled_here = node->notes.path != NULL;
    // The labels that were here when a shard brought newer data have marks of this store's origin.
    const int64_t disputed = compiled_here ? 0 : when_other_data_came(facts, node->object);
    ImportedCounts worst = IMPORTED_SHOWN;
    FOR_EACH (const Build, build, node->object->builds) {
        FOR_EACH (const StoredTally, stored, build->tallies) {
            const TallyKey key = stored->key;
            if (!is_left_out(&by_own_code, build, key.label))
                continue;
            const int64_t imported = disputed ? disputed : time_at(facts, imported_key(key.origin));
            if (!imported || time_at(facts, outdated_key(key.origin, build)) ||
                (compiled_here && node->object->on_disk.compiled > imported) ||
                build->binary_state.linked > imported || !tally_matters(choice, build, stored) ||
                has_run_here_again(facts, &by_own_code, key.label))
                continue;
            const bool is_stale = label_is_stale(choice->viewpoint.staleness, key.label);
            if (build->successor && key.label != DEFAULT_LABEL && !is_stale)
                continue; // It has run the new binary, maybe as another module.
            if (!(compiled_here || build->successor) || key.label == DEFAULT_LABEL || !is_stale)
                return IMPORTED_OUT_OF_VIEW;
            worst = IMPORTED_STALE;
        }
    }
    return worst;
}

ReproducibleOrigins *origins_by_content(Engine *engine, const Settings *settings)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH_VALUE (const Node, node, engine_tree(engine)->nodes)
        if (node_has_builds(node))
            g_ptr_array_add(paths, node_path(node));
    g_ptr_array_sort(paths, by_text);
    ReproducibleOrigins *origins = reproducible_origins_new(NULL, 0);
    FOR_EACH (const char, path, paths) {
        const Node *node = tree_find(engine_tree(engine), path);
        Choice choice = view_choose_unbalanced(engine_state(engine)->live, node, NO_LABEL);
        choice.rules.reproducible = settings_rules(settings, path).reproducible;
        if (choice_is_reproducible(&choice))
            reproducible_origins_add(origins, path, &choice);
    }
    reproducible_origins_finish(origins);
    return origins;
}
