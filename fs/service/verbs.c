#include "fs/service/verbs.h"

#include "fs/base/log.h"
#include "fs/control/settings_json.h"
#include "fs/engine/edit.h"
#include "fs/engine/label_sweep.h"
#include "fs/engine/notes/notes_scan.h"
#include "fs/engine/notes/notes_search.h"
#include "fs/engine/retention.h"
#include "fs/engine/snapshots.h"
#include "fs/run/collector.h"
#include "fs/service/service.h"
#include "fs/service/status.h"
#include "fs/shards/exchange.h"
#include "fs/store/disk_space.h"

#include <fnmatch.h>

static int answer_status(const Request *request)
{
    if (!json_flag_at(request->arguments, "quick"))
        notes_scan(request->engine);
    status_describe(request->engine, request->result);
    return 0;
}

// Brings the store up to date, for a command that is about to read it.
static int answer_save(const Request *request)
{
    if (json_flag_at(request->arguments, "notes"))
        notes_scan(request->engine);
    return engine_save(request->engine);
}

// Takes the name that was asked for, or NULL, and gives that of the snapshot it used.
typedef int SnapshotAction(Engine *engine, const Writer *writer, const char *name, char **used);

static int answer_by_name(SnapshotAction *act, const Request *request)
{
    g_autofree char *name = json_exact_at(request->arguments, "name");
    g_autofree char *used = NULL;
    TRY(act(request->engine, request->writer, name, &used));
    json_object_set_new(request->result, "name", json_text(used));
    return 0;
}

static int answer_snapshot(const Request *request)
{
    return answer_by_name(
        json_flag_at(request->arguments, "force") ? snapshot_replace : snapshot_take, request);
}

static int answer_restore(const Request *request)
{
    return answer_by_name(snapshot_restore, request);
}

// A label's own name goes before the glob that it may also be. What matches nothing stays as it is.
static void add_labels_meant(const State *state, const bool *used, const char *typed,
                             GPtrArray *labels)
{
    const LabelId named = labels_find(state->labels, typed);
    const guint before = labels->len;
    for (LabelId id = 0; (named == NO_LABEL || !used[named]) && id < labels_count(state->labels);
         id++)
        if (used[id] && fnmatch(typed, labels_name(state->labels, id), 0) == 0)
            g_ptr_array_add(labels, g_strdup(labels_name(state->labels, id)));
    if (labels->len == before)
        g_ptr_array_add(labels, g_strdup(typed));
}

static int answer_reset(const Request *request)
{
    const json_t *list = json_object_get(request->arguments, "labels");
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    const State *state = engine_state(request->engine);
    g_autofree bool *used = view_labels_in_use(state->live);
    for (size_t i = 0; i < json_array_size(list); i++) {
        g_autofree char *label = json_exact_value(json_array_get(list, i));
        add_labels_meant(state, used, label ? label : "", labels);
    }
    g_autofree char *only = json_exact_at(request->arguments, "label");
    uint64_t objects = 0;
    TRY(labels->len ? edit_reset_labels(request->engine, request->writer, labels, &objects)
                    : edit_reset_all(request->engine, request->writer, only, &objects));
    json_object_set_new(request->result, "objects", json_count(objects));
    return 0;
}

static int select_named(const Engine *engine, const json_t *names, GPtrArray *selected)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        g_autofree char *name = json_exact_value(json_array_get(names, i));
        const Snapshot *snapshot = snapshot_require(engine_state(engine)->snapshots,
                                                    name ? name : "", engine_home(engine));
        if (!snapshot)
            return -ENOENT;
        if (!g_ptr_array_find(selected, snapshot, NULL))
            g_ptr_array_add(selected, (Snapshot *)snapshot);
    }
    return 0;
}

// On a full disk the snapshots may be gone although the rest could not be saved.
static bool store_has_only_kept(Engine *engine)
{
    g_autoptr(GPtrArray) stored = NULL;
    if (store_load_snapshots(engine_state(engine)->store, &stored) < 0)
        return false;
    FOR_EACH (const Snapshot, snapshot, stored)
        if (!state_snapshot_at(engine_state(engine), snapshot->generation))
            return false;
    return true;
}

static int answer_prune(const Request *request)
{
    Engine *engine = request->engine;
    const json_t *rule = json_object_get(request->arguments, "retention");
    const uint64_t seconds = MIN(json_count_at(rule, "within"), INT64_MAX / NS_PER_SECOND / 2);
    const Retention retention = {json_count_at(rule, "last"), (int64_t)seconds * NS_PER_SECOND,
                                 false};
    g_autoptr(GPtrArray) selected = rule ? retention_select(engine, retention) : g_ptr_array_new();
    TRY(select_named(engine, json_object_get(request->arguments, "names"), selected));
    json_t *names = json_array();
    json_object_set_new(request->result, "deleted", names);
    FOR_EACH (const Snapshot, snapshot, selected)
        json_array_append_new(names, json_text(snapshot->name));
    json_object_set_new(request->result, "kept",
                        json_count(engine_state(engine)->snapshots->len - selected->len));
    if (json_flag_at(request->arguments, "dry_run"))
        return 0;

    const uint64_t before = disk_space_used(engine_home(engine));
    retention_delete(engine, selected);
    const int saved = engine_save(engine);
    if (saved < 0 && !store_has_only_kept(engine))
        return saved;
    label_sweep(engine);
    const uint64_t after = disk_space_used(engine_home(engine));
    json_object_set_new(request->result, "freed_bytes",
                        json_count(before > after ? before - after : 0));
    return 0;
}

static void find_missing_notes(Engine *engine)
{
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(NodeId));
    FOR_EACH_VALUE (const Node, node, engine_tree(engine)->nodes)
        if (node_has_builds(node))
            g_array_append_val(ids, node->id);
    for (guint i = 0; i < ids->len; i++)
        notes_adopt(engine, g_array_index(ids, NodeId, i), engine_self(engine));
    notes_scan(engine);
}

static void report_if_idle(const char *glob, const char *key, const char *value, void *context)
{
    (void)glob, (void)value;
    const Labels *labels = context;
    if (g_str_has_prefix(key, WEIGHT_PREFIX) &&
        labels_find(labels, key + strlen(WEIGHT_PREFIX)) == NO_LABEL)
        say("%s has no effect so far: no run had that label", key);
}

// A mistyped label would pass unnoticed. Before the first labelled run, all are unknown.
static void report_idle_weights(const Engine *engine, const Settings *settings)
{
    if (labels_count(engine_state(engine)->labels) > 1)
        settings_each(settings, report_if_idle, engine_state(engine)->labels);
}

static int answer_set(const Request *request)
{
    Engine *engine = request->engine;
    g_autoptr(GBytes) before = settings_encode(engine_state(engine)->live->settings);
    g_autoptr(Settings) settings = settings_decode(span_of_bytes(before));
    TRY(settings_apply_list(settings, json_object_get(request->arguments, "settings")));
    g_autoptr(GBytes) after = settings_encode(settings);
    if (!g_bytes_equal(before, after)) {
        const bool notes_moved =
            g_strcmp0(settings_notes_directory(settings),
                      settings_notes_directory(engine_state(engine)->live->settings));
        TRY(engine_reserve(engine, g_bytes_get_size(after)));
        TRY(engine_try(engine, (Change){.op = OP_SETTINGS, .data = span_of_bytes(after)}));
        if (notes_moved)
            find_missing_notes(engine);
    }
    report_idle_weights(engine, settings);
    json_object_update_new(request->result, settings_to_json(settings));
    return 0;
}

static int answer_unknown(const Request *request)
{
    return fail(ENOSYS,
                "the gcdafs that serves %s (version " GCDAFS_VERSION ") does not know this request",
                engine_home(request->engine)->path);
}

static int answer_run_begin(const Request *request)
{
    const Service *service = request->context;
    return collector_begin_session(service->collector, request);
}

static int answer_run_end(const Request *request)
{
    const Service *service = request->context;
    return collector_end_command(service->collector, service->mirror, request);
}

static int answer_flush(const Request *request)
{
    const Service *service = request->context;
    return collector_flush(service->collector, request);
}

static const Verb verbs[] = {
    {"flush", answer_flush, VERB_EDITS},
    {"import", answer_import, VERB_EDITS},
    {"out-of-view", answer_end_import, VERB_EDITS},
    {"prune", answer_prune, VERB_EDITS},
    {"reset", answer_reset, VERB_EDITS},
    {"restore", answer_restore, VERB_EDITS},
    {"run-begin", answer_run_begin, VERB_READS},
    {"run-end", answer_run_end, VERB_SYNCS},
    {"save", answer_save, VERB_READS},
    {"seal", answer_seal, VERB_ADDS_TO_STORE},
    {"set", answer_set, VERB_EDITS},
    {"snapshot", answer_snapshot, VERB_ADDS_TO_STORE},
    {"status", answer_status, VERB_READS},
    {0},
};

const Verb *verb_named(const Verb *own, const char *name)
{
    static const Verb unknown = {"", answer_unknown, VERB_READS};
    for (const Verb *verb = own ? own : verbs; name && verb->name; verb++)
        if (g_str_equal(verb->name, name))
            return verb;
    return own ? verb_named(NULL, name) : &unknown;
}
