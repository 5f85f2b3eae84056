#include "tools/inspect/store_checks.h"

#include "fs/base/log.h"
#include "fs/shards/origins.h"
#include "tools/inspect/missed_profiles.h"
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

static void check_imports(const Profile *profile, const StoredProfile *stored, GHashTable *facts,
                          Findings *findings)
{
    FOR_EACH (const ProfileEntry, entry, profile->entries) {
        g_autofree char *path = g_strconcat(profile->prefix, entry->path, NULL);
        const Node *node = entry->object ? tree_find(stored->view->tree, path) : NULL;
        const Choice choice = node ? profile_choose(profile, entry) : (Choice){0};
        if (node && origins_judge(facts, node, &choice) == IMPORTED_OUT_OF_VIEW)
            findings_add(findings, FINDING_SHARD_LEFT_OUT, entry->path,
                         "has imported counts of other code, which the view leaves out");
    }
}

int store_checks_run(const Profile *profile, Findings *findings)
{
    const StoredProfile *stored = profile_stored(profile);
    if (!stored)
        return 0;
    TRY(check_rejections(profile, stored, findings));
    g_autoptr(GHashTable) facts = facts_new();
    TRY(store_load_facts(stored->reader->store, facts));
    check_imports(profile, stored, facts, findings);
    missed_profiles_check(profile, facts, findings);
    return 0;
}
