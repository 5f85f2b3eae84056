#include "fs/control/requests.h"

#include "fs/base/log.h"
#include "fs/control/status.h"
#include "fs/engine/edit.h"
#include "fs/engine/label_sweep.h"
#include "fs/engine/retention.h"
#include "fs/engine/snapshots.h"
#include "fs/notes/notes_link.h"
#include "fs/notes/notes_scan.h"
#include "fs/run/collector.h"
#include "fs/shards/exchange.h"

static int answer_status(Engine *engine, const Writer *writer, const json_t *request,
                         json_t *result)
{
    (void)writer;
    if (!json_flag_at(request, "quick"))
        notes_scan(engine);
    status_describe(engine, result);
    return 0;
}

// Brings the store up to date, for a command that is about to read it.
static int answer_save(Engine *engine, const Writer *writer, const json_t *request, json_t *result)
{
    (void)writer, (void)result;
    if (json_flag_at(request, "notes"))
        notes_scan(engine);
    return engine_save(engine);
}

// Takes the name that was asked for, or NULL, and gives that of the snapshot it used.
typedef int SnapshotAction(Engine *engine, const Writer *writer, const char *name, char **used);

static int answer_by_name(SnapshotAction *act, Engine *engine, const Writer *writer,
                          const json_t *request, json_t *result)
{
    g_autofree char *name = json_exact_at(request, "name");
    g_autofree char *used = NULL;
    TRY(act(engine, writer, name, &used));
    json_object_set_new(result, "name", json_text(used));
    return 0;
}

static int answer_snapshot(Engine *engine, const Writer *writer, const json_t *request,
                           json_t *result)
{
    return answer_by_name(snapshot_take, engine, writer, request, result);
}

static int answer_restore(Engine *engine, const Writer *writer, const json_t *request,
                          json_t *result)
{
    return answer_by_name(snapshot_restore, engine, writer, request, result);
}

static int answer_reset(Engine *engine, const Writer *writer, const json_t *request, json_t *result)
{
    const json_t *list = json_object_get(request, "labels");
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < json_array_size(list); i++) {
        char *label = json_exact_value(json_array_get(list, i));
        g_ptr_array_add(labels, label ? label : g_strdup(""));
    }
    g_autofree char *only = json_exact_at(request, "label");
    uint64_t objects = 0;
    TRY(labels->len ? edit_reset_labels(engine, writer, labels, &objects)
                    : edit_reset_all(engine, writer, only, &objects));
    json_object_set_new(result, "objects", json_count(objects));
    return 0;
}

static int select_named(const Engine *engine, const json_t *names, GPtrArray *selected)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        g_autofree char *name = json_exact_value(json_array_get(names, i));
        const Snapshot *snapshot =
            snapshot_require(engine->state.snapshots, name ? name : "", engine->home);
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
    if (store_load_snapshots(engine->state.store, &stored) < 0)
        return false;
    FOR_EACH (const Snapshot, snapshot, stored)
        if (!state_snapshot_at(&engine->state, snapshot->generation))
            return false;
    return true;
}

static int answer_prune(Engine *engine, const Writer *writer, const json_t *request, json_t *result)
{
    (void)writer;
    const json_t *rule = json_object_get(request, "retention");
    const uint64_t seconds = MIN(json_count_at(rule, "within"), INT64_MAX / NS_PER_SECOND / 2);
    const Retention retention = {json_count_at(rule, "last"), (int64_t)seconds * NS_PER_SECOND,
                                 false};
    g_autoptr(GPtrArray) selected = rule ? retention_select(engine, retention) : g_ptr_array_new();
    TRY(select_named(engine, json_object_get(request, "names"), selected));
    json_t *names = json_array();
    json_object_set_new(result, "deleted", names);
    FOR_EACH (const Snapshot, snapshot, selected)
        json_array_append_new(names, json_text(snapshot->name));
    json_object_set_new(result, "kept", json_count(engine->state.snapshots->len - selected->len));
    if (json_flag_at(request, "dry_run"))
        return 0;

    const uint64_t before = home_store_size(engine->home);
    retention_delete(engine, selected);
    const int saved = engine_save(engine);
    if (saved < 0 && !store_has_only_kept(engine))
        return saved;
    label_sweep(engine);
    const uint64_t after = home_store_size(engine->home);
    json_object_set_new(result, "freed_bytes", json_count(before > after ? before - after : 0));
    return 0;
}

int settings_apply_list(Settings *settings, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        g_autofree char *glob = json_exact_value(json_array_get(entry, 0));
        g_autofree char *key = json_exact_value(json_array_get(entry, 1));
        g_autofree char *value = json_exact_value(json_array_get(entry, 2));
        g_autofree char *problem = settings_set(settings, glob, key ? key : "", value ? value : "");
        if (problem)
            return fail(EINVAL, "%s", problem);
    }
    return 0;
}

static void add_setting(const char *glob, const char *key, const char *value, void *context)
{
    json_t *section = json_object_get(context, glob ? "globs" : "all");
    if (glob) {
        g_autoptr(json_t) name = json_text(glob);
        if (!json_object_get(section, json_string_value(name)))
            json_object_set_new(section, json_string_value(name), json_object());
        section = json_object_get(section, json_string_value(name));
    }
    g_autoptr(json_t) name = json_text(key);
    json_object_set_new(section, json_string_value(name), json_text(value));
}

json_t *settings_to_json(const Settings *settings)
{
    json_t *json = json_pack("{s{} s{}}", "all", "globs");
    settings_each(settings, add_setting, json);
    return json;
}

static void find_missing_notes(Engine *engine)
{
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(NodeId));
    FOR_EACH_VALUE (const Node, node, engine_tree(engine)->nodes)
        if (node_has_builds(node))
            g_array_append_val(ids, node->id);
    for (guint i = 0; i < ids->len; i++)
        notes_adopt(engine, tree_node(engine_tree(engine), g_array_index(ids, NodeId, i)), true);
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
    if (labels_count(engine->state.labels) > 1)
        settings_each(settings, report_if_idle, engine->state.labels);
}

static int answer_set(Engine *engine, const Writer *writer, const json_t *request, json_t *result)
{
    (void)writer;
    g_autoptr(GBytes) before = settings_encode(engine->state.live->settings);
    g_autoptr(Settings) settings = settings_decode(span_of_bytes(before));
    TRY(settings_apply_list(settings, json_object_get(request, "settings")));
    g_autoptr(GBytes) after = settings_encode(settings);
    if (!g_bytes_equal(before, after)) {
        const bool notes_moved = g_strcmp0(settings_notes_directory(settings),
                                           settings_notes_directory(engine->state.live->settings));
        TRY(engine_reserve(engine, g_bytes_get_size(after)));
        TRY(engine_apply(engine, (Change){.op = OP_SETTINGS, .data = span_of_bytes(after)}));
        if (notes_moved)
            find_missing_notes(engine);
    }
    const Balance *balance = view_balance(engine->state.live);
    if (balance && balance_is_limited(balance))
        say(BALANCE_LIMITED);
    report_idle_weights(engine, settings);
    json_object_update_new(result, settings_to_json(settings));
    return 0;
}

static int answer_unknown(Engine *engine, const Writer *writer, const json_t *request,
                          json_t *result)
{
    (void)writer, (void)request, (void)result;
    return fail(ENOSYS,
                "the gcdafs that serves %s (version " GCDAFS_VERSION ") does not know this request",
                engine->home->path);
}

static const struct {
    const char *verb;
    RequestHandler *handle;
} verbs[] = {
    {"prune", answer_prune},     {"reset", answer_reset},
    {"restore", answer_restore}, {"save", answer_save},
    {"set", answer_set},         {"snapshot", answer_snapshot},
    {"status", answer_status},   {"run-begin", answer_run_begin},
    {"run-end", answer_run_end}, {"seal", answer_seal},
    {"import", answer_import},   {"out-of-view", answer_out_of_view},
};

json_t *requests_answer_with(Engine *engine, const json_t *request, RequestHandler *handle)
{
    Writer writer = engine->self;
    writer.run = random_id();
    writer.pid = (pid_t)json_count_at(request, "pid");
    g_autoptr(GPtrArray) said = g_ptr_array_new_with_free_func(g_free);
    GPtrArray *outer = log_capture(said);
    json_t *result = json_object();
    engine_enter(engine);
    const int status = engine_leave(engine, handle(engine, &writer, request, result));
    if (status < 0 && said->len == 0)
        say("%s: %s", engine->home->path, strerror(-status));
    log_capture(outer);

    json_t *messages = json_array();
    FOR_EACH (const char, message, said)
        json_array_append_new(messages, json_text(message));
    return json_pack("{si so so}", "error", -status, "messages", messages, "result", result);
}

json_t *requests_answer(Engine *engine, const json_t *request)
{
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
        if (g_strcmp0(json_text_at(request, "verb"), verbs[i].verb) == 0)
            return requests_answer_with(engine, request, verbs[i].handle);
    return requests_answer_with(engine, request, answer_unknown);
}

int requests_report(const json_t *reply)
{
    const json_t *messages = json_object_get(reply, "messages");
    for (size_t i = 0; i < json_array_size(messages); i++)
        say("%s", json_string_value(json_array_get(messages, i)));
    return -(int)json_count_at(reply, "error");
}
