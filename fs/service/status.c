#include "fs/service/status.h"

#include "fs/control/settings_json.h"
#include "fs/engine/notes/notes_scan.h"
#include "fs/engine/snapshots.h"
#include "fs/store/disk_space.h"

static json_t *time_or_null(int64_t time)
{
    return time ? json_integer(time / NS_PER_SECOND) : json_null();
}

void status_describe(Engine *engine, json_t *status)
{
    const State *state = engine_state(engine);
    const Census census = view_census(state->live);
    const struct {
        const char *key;
        uint64_t count;
    } counts[] = {
        {"objects", census.objects},
        {"runs", census.runs},
        {"labels", census.labels},
        {"stale_labels", census.stale_labels},
        {"builds", census.builds},
        {"never_ran", census.never_ran},
        {"outdated", census.outdated},
        {"without_notes", census.without_notes},
        {"long_names", census.long_names},
        {"damaged", census.damaged},
        {"other_files", census.files},
        {"dumps", state->progress.dumps},
        {"rejected", state->progress.rejected},
        {"snapshots", state->snapshots->len},
        {"store_bytes", disk_space_used(engine_home(engine))},
    };
    json_object_set_new(status, "directory", json_text(engine_home(engine)->path));
    json_object_set_new(status, "mounted", json_false());
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        json_object_set_new(status, counts[i].key, json_count(counts[i].count));
    json_object_set_new(status, "first_dump", time_or_null(census.first_dump));
    json_object_set_new(status, "last_dump", time_or_null(census.last_dump));

    const Snapshot *latest = snapshot_find(state->snapshots, LATEST_NAME);
    json_object_set_new(status, "latest", json_text(latest ? latest->name : NULL));
    g_autoptr(GPtrArray) searched = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) left_out = g_ptr_array_new_with_free_func(g_free);
    notes_scan_roots(engine, searched, left_out);
    json_object_set_new(status, "notes_directories", json_texts(searched));
    json_object_set_new(status, "notes_not_searched", json_texts(left_out));
    json_object_set_new(status, "settings", settings_to_json(state->live->settings));
    g_autofree char *problem = engine_problem(engine);
    json_object_set_new(status, "problem", json_text(problem));
}
