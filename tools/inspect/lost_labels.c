#include "tools/inspect/lost_labels.h"

#include "fs/base/system.h"
#include "tools/profile/profile_store.h"

static int64_t time_of_first_dump(const Profile *profile)
{
    int64_t first = INT64_MAX;
    FOR_EACH (const ProfileEntry, entry, profile->entries)
        for (guint i = 0; entry->object && i < entry->object->builds->len; i++)
            first = MIN(first, ((const Build *)entry->object->builds->pdata[i])->first_dump);
    return first;
}

// Those of an interrupted process are of no use even where they are shown.
static void add_unfinished(const Profile *profile, const ProfileEntry *entry, GHashTable *names)
{
    const Ending last = MIN(profile_choose(profile, entry).rules.last_ending, ENDING_IN_CALLS);
    FOR_EACH (const Build, build, entry->object->builds)
        FOR_EACH (const StoredTally, stored, build->tallies)
            if (stored->key.ending > last)
                g_hash_table_add(
                    names, g_strdup(labels_name(profile->viewpoint.labels, stored->key.label)));
}

static int add_logged(const Profile *profile, GHashTable *names)
{
    const StoredProfile *stored = profile_stored(profile);
    g_autoptr(GPtrArray) events = NULL;
    if (!stored)
        return 0;
    TRY(store_load_events(stored->reader->store, &events));
    const int64_t first_dump = time_of_first_dump(profile);
    FOR_EACH (const Event, event, events) {
        const bool has_label = event->label && *event->label;
        if (stored->snapshot && event->time > stored->snapshot->time)
            continue;
        if (event->kind == EVENT_LOST || event->kind == EVENT_REJECT ||
            event->kind == EVENT_UNKNOWN)
            g_hash_table_add(names, g_strdup(has_label ? event->label : "default"));
        else if (event->kind == EVENT_RESET && has_label && !event->detail)
            g_hash_table_remove(names, event->label);
        else if (event->kind == EVENT_RESET && event->time <= first_dump) // It left nothing.
            g_hash_table_remove_all(names);
    }
    return 0;
}

int lost_labels_find(const Profile *profile, GHashTable *names)
{
    TRY(add_logged(profile, names));
    FOR_EACH (const ProfileEntry, entry, profile->entries)
        if (entry->object)
            add_unfinished(profile, entry, names);
    return 0;
}
