#include "fs/shards/exchange.h"

#include "fs/base/log.h"
#include "fs/engine/notes/notes_scan.h"
#include "fs/shards/archive.h"
#include "fs/shards/import.h"
#include "fs/shards/moved_trees.h"
#include "fs/shards/origins.h"

#include <inttypes.h>

int answer_seal(const Request *request)
{
    Engine *engine = request->engine;
    const State *state = engine_state(engine);
    TRY(engine_reserve(engine, 0));
    TRY(engine_try(engine, (Change){.op = OP_ORIGIN, .new_origin = random_id(), .flags = SEALING}));
    if (!state_fact_number(state, FACT_SHARD))
        engine_set_fact_number(engine, FACT_SHARD, random_id());
    g_autofree char *shard = g_strdup_printf("%016" PRIx64, state_fact_number(state, FACT_SHARD));
    json_object_set_new(request->result, "shard", json_text(shard));
    json_object_set_new(request->result, "origin", json_origin(state->progress.origin));
    return 0;
}

static int load_archive(const Home *home, const char *file, const char *name, Archive **archive)
{
    if (!node_name_is_valid(file) || !g_str_has_suffix(file, ARCHIVE_SUFFIX))
        return -EINVAL;
    auto_fd fd = openat(home->store, file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return fail_errno("cannot import %s", name);
    unlinkat(home->store, file, 0);
    g_autofree char *problem = NULL;
    *archive = archive_open(fd, ARCHIVE_ON_DISK, &problem);
    return *archive ? 0 : fail(EINVAL, "cannot import %s: %s", name, problem);
}

static PathMap *read_map(const json_t *rules)
{
    PathMap *map = path_map_new();
    for (size_t i = 0; i < json_array_size(rules); i++) {
        g_autofree char *rule = json_exact_value(json_array_get(rules, i));
        path_map_add(map, rule ? rule : "");
    }
    return map;
}

static GArray *read_origins(const json_t *list)
{
    GArray *origins = g_array_new(FALSE, FALSE, sizeof(Origin));
    for (size_t i = 0; i < json_array_size(list); i++) {
        const Origin origin = (Origin)json_integer_value(json_array_get(list, i));
        g_array_append_val(origins, origin);
    }
    return origins;
}

int answer_import(const Request *request)
{
    Engine *engine = request->engine;
    g_autofree char *name = json_exact_at(request->arguments, "name");
    g_autofree char *plain = json_exact_at(request->arguments, "plain");
    g_autoptr(PathMap) map = read_map(json_object_get(request->arguments, "map"));
    g_autoptr(Archive) archive = NULL;
    engine_step_out(engine);
    const int loaded = name ? load_archive(engine_home(engine),
                                           json_text_at(request->arguments, "file"), name, &archive)
                            : -EINVAL;
    engine_step_in(engine);
    TRY(loaded);
    if (json_flag_at(request->arguments, "first"))
        notes_scan_with_home(engine);

    g_autoptr(GArray) outgrown = read_origins(json_object_get(request->arguments, "outgrown"));
    const ImportPlan plan = {name,
                             map,
                             plain,
                             json_origin_at(request->arguments, "origin"),
                             json_flag_at(request->arguments, "final"),
                             json_flag_at(request->arguments, "revive"),
                             outgrown};
    ImportOutcome outcome = {0};
    TRY(import_archive(engine, request->writer, archive, &plan, &outcome));
    json_object_set_new(request->result, "objects", json_count(outcome.objects));
    json_object_set_new(request->result, "mapped", json_count(outcome.mapped));
    json_object_set_new(request->result, "changed", json_count(outcome.changed));
    json_object_set_new(request->result, "left_out", json_count(outcome.left_out));
    json_object_set_new(request->result, "equal", json_count(outcome.equal));
    return 0;
}

int answer_end_import(const Request *request)
{
    Engine *engine = request->engine;
    notes_scan(engine);
    g_autoptr(PathMap) map = read_map(json_object_get(request->arguments, "map"));
    bool mapped = false;
    TRY(moved_trees_rename_sources(engine, map, &mapped));
    json_object_set_new(request->result, "mapped", json_boolean(mapped));
    const State *state = engine_state(engine);
    uint64_t objects[IMPORTED_OUT_OF_VIEW + 1] = {0};
    g_autoptr(GPtrArray) nodes = tree_walk(engine_tree(engine)->root);
    FOR_EACH (const Node, node, nodes) {
        if (!node->object || node->object->builds->len == 0)
            continue;
        const Choice choice = view_choose_unbalanced(state->live, node, NO_LABEL);
        const ImportedCounts verdict = origins_judge(state->facts, node, &choice);
        if (objects[verdict]++ == 0 && verdict == IMPORTED_OUT_OF_VIEW) {
            g_autofree char *path = node_path(node);
            json_object_set_new(request->result, "example", json_text(path));
        }
    }
    json_object_set_new(request->result, "objects", json_count(objects[IMPORTED_OUT_OF_VIEW]));
    json_object_set_new(request->result, "stale", json_count(objects[IMPORTED_STALE]));
    return engine_save(engine);
}
