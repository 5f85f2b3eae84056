#include "tools/inspect/store_checks.h"

#include "fs/base/log.h"
#include "fs/shards/origins.h"
#include "merge/base/names.h"
#include "tools/profile/profile_store.h"

#include <inttypes.h>

static bool has_counts_from_before(const ProfileEntry *entry, int64_t time)
{
    if (entry && entry->object)
        FOR_EACH (const Build, build, entry->object->builds)
            if (build->first_dump <= time)
                return true;
    return false;
}

// A rejection leaves a gap only in the training that it was part of.
static void report_rejection(const Profile *profile, const Event *event, bool reset_since,
                             Findings *findings)
{
    const LabelId only = profile->viewpoint.only_label;
    const char *cause = NULL;
    g_autofree char *full = rejection_path(event, &cause);
    if (!full || !g_str_has_prefix(full, profile->prefix) ||
        (only != NO_LABEL && only != labels_find(profile->viewpoint.labels, event->label)))
        return;
    const char *path = full + strlen(profile->prefix);
    if (reset_since && !has_counts_from_before(profile_find(profile, path), event->time))
        return;
    findings_add(findings, FINDING_REJECTED_DUMP, path, "from %s (pid %d) at %s: %s",
                 event->command ? event->command : "?", event->pid, time_text(event->time).text,
                 cause);
}

static int check_rejections(const Profile *profile, const StoredProfile *stored, Findings *findings)
{
    g_autoptr(GPtrArray) events = NULL;
    TRY(store_load_events(stored->reader->store, &events));
    bool reset_since = false;
    for (guint i = events->len; i-- > 0;) {
        const Event *event = events->pdata[i];
        if (stored->snapshot && event->time > stored->snapshot->time)
            continue;
        reset_since |= event->kind == EVENT_RESET || event->kind == EVENT_RESTORE;
        // What gcdafs itself rejected is a file on disk, and is found as damaged while it is there.
        if (event->kind == EVENT_REJECT && g_strcmp0(event->command, "gcdafs") != 0)
            report_rejection(profile, event, reset_since, findings);
    }
    return 0;
}

static int check_imports(const Profile *profile, const StoredProfile *stored, Findings *findings)
{
    g_autoptr(GHashTable) facts = facts_new();
    TRY(store_load_facts(stored->reader->store, facts));
    FOR_EACH (const ProfileEntry, entry, profile->entries) {
        g_autofree char *path = g_strconcat(profile->prefix, entry->path, NULL);
        const Node *node = entry->object ? tree_find(stored->view->tree, path) : NULL;
        const Choice choice = node ? profile_choose(profile, entry) : (Choice){0};
        if (node && origins_judge(facts, node, &choice) == IMPORTED_OUT_OF_VIEW)
            findings_add(findings, FINDING_SHARD_LEFT_OUT, entry->path,
                         "has imported counts of other code, which the view leaves out");
    }
    return 0;
}

typedef struct {
    const char *path, *command;
    char *origin, *directory;
    const char *nearest; // an origin, or NULL
} Miss;

static void miss_clear(void *data)
{
    Miss *miss = data;
    g_free(miss->origin);
    g_free(miss->directory);
}

// The longest common ending counts first, then the longest common start.
static uint64_t likeness(const char *a, const char *b)
{
    const size_t lengths[] = {strlen(a), strlen(b)};
    const size_t shorter = MIN(lengths[0], lengths[1]);
    size_t ending = 0;
    size_t start = 0;
    while (ending < shorter && a[lengths[0] - ending - 1] == b[lengths[1] - ending - 1])
        ending++;
    while (start < shorter && a[start] == b[start])
        start++;
    return (uint64_t)ending << 32 | start;
}

static const char *nearest_to(const char *origin, const GPtrArray *origins)
{
    const char *nearest = NULL;
    uint64_t best = 0;
    FOR_EACH (const char, candidate, origins) {
        const uint64_t score = likeness(origin, candidate);
        if (score > best) {
            best = score;
            nearest = candidate;
        }
    }
    return nearest;
}

// Builds compile much that training never links, and file names repeat. It is a mistake only if
// nothing was trained in that directory, and most of its objects were in another.
static bool is_wrong_directory(const Miss *miss, const GArray *misses, GHashTable *trained)
{
    int lead = 0;
    for (guint i = 0; i < misses->len; i++) {
        const Miss *other = &g_array_index(misses, Miss, i);
        const bool has_namesake =
            other->nearest && path_ends_with(other->nearest, last_component(other->origin));
        if (other == miss && !has_namesake)
            return false;
        if (g_str_equal(other->directory, miss->directory))
            lead += has_namesake ? 1 : -1;
    }
    return lead > 0 && !g_hash_table_contains(trained, miss->directory);
}

static void report_misses(const Profile *profile, const char *snapshot, const json_t *missed,
                          Findings *findings)
{
    g_autoptr(GPtrArray) origins = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) trained = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH (const ProfileEntry, entry, profile->entries) {
        if (entry->has_counts) {
            g_ptr_array_add(origins, name_origin(entry->path));
            g_hash_table_add(trained, g_path_get_dirname(origins->pdata[origins->len - 1]));
        }
    }
    g_autoptr(GArray) misses = g_array_new(FALSE, FALSE, sizeof(Miss));
    g_array_set_clear_func(misses, miss_clear);
    for (size_t i = 0; i < json_array_size(missed); i++) {
        const json_t *item = json_array_get(missed, i);
        Miss miss = {json_text_at(item, "path"), json_text_at(item, "command")};
        if (g_strcmp0(json_text_at(item, "snapshot"), snapshot) != 0 ||
            !g_str_has_prefix(miss.path, profile->prefix))
            continue;
        miss.path += strlen(profile->prefix);
        miss.origin = name_origin(miss.path);
        miss.directory = g_path_get_dirname(miss.origin);
        miss.nearest = nearest_to(miss.origin, origins);
        g_array_append_val(misses, miss);
    }
    for (guint i = 0; i < misses->len; i++) {
        const Miss *miss = &g_array_index(misses, Miss, i);
        if (g_strcmp0(miss->nearest, miss->origin) == 0) // It has been trained since.
            continue;
        findings_add(findings,
                     is_wrong_directory(miss, misses, trained) ? FINDING_WRONG_NAME
                                                               : FINDING_NOT_FOUND,
                     miss->path, "%s looked for it in vain%s%s", miss->command,
                     miss->nearest ? "; the nearest is " : "", miss->nearest ? miss->nearest : "");
    }
}

int store_checks_run(const Profile *profile, Findings *findings)
{
    const StoredProfile *stored = profile_stored(profile);
    if (!stored)
        return 0;
    TRY(check_rejections(profile, stored, findings));
    TRY(check_imports(profile, stored, findings));
    const Home *home = &stored->reader->client.home;
    if (home->mount != MOUNT_LIVE)
        return 0;
    g_autoptr(json_t) status = NULL;
    TRY(client_request(home->path, "status", json_pack("{sb}", "quick", true), &status));
    report_misses(profile, stored->snapshot ? stored->snapshot->name : NULL,
                  json_object_get(status, "missed"), findings);
    return 0;
}
