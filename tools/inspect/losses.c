#include "tools/inspect/losses.h"

#include "fs/base/log.h"
#include "fs/engine/snapshots.h"
#include "merge/counts/missing_counts.h"
#include "merge/model/shard.h"
#include "merge/model/staleness.h"
#include "tools/profile/profile_store.h"

#include <inttypes.h>

// Each snapshot that is compared has to be loaded whole.
enum { SNAPSHOTS_COMPARED_MAX = 8 };

typedef struct {
    const Profile *profile;
    const CountsSurvey *surveys;
    Findings *findings;
    bool *lost;
    bool any_lost;
} LossSearch;

// An object that only missed some runs misleads a compiler, but is normal after an edit otherwise.
static void report(LossSearch *search, uint32_t index, bool wiped, const char *evidence)
{
    const CountsSurvey *survey = &search->surveys[index];
    const ProfileEntry *entry = search->profile->entries->pdata[index];
    const FindingSort missed = survey->for_pgo ? FINDING_WRONG_RUNS : FINDING_ODD_RUNS;
    findings_add(search->findings, wiped ? FINDING_WIPED : missed, entry->path,
                 "%shas %" PRIu64 " run%s; %s", wiped ? "is all zero, and " : "", survey->runs,
                 plural(survey->runs), evidence);
    search->lost[index] = search->any_lost = true;
}

// It is equal for the tallies of all objects that took part in the same runs. It is 0 for clang,
// whose files do not tell.
static uint64_t runs_id(const Build *build, const StoredTally *stored)
{
    const Totals totals = build_tally_totals(build, stored);
    const uint64_t parts[] = {stored->key.origin, stored->key.label, totals.runs, totals.sum_max};
    return totals.sum_max ? fingerprint_of((Span){(const uint8_t *)parts, sizeof parts}) : 0;
}

static bool still_holds(const Object *object, const Build *build, const StoredTally *stored)
{
    return object &&
           build_sequence(object_find_build(object, build), stored->key) >= stored->sequence;
}

static uint64_t runs_of(const Object *object)
{
    uint64_t runs = 0;
    FOR_EACH (const Build, build, object->builds)
        runs = count_add(runs, build_totals(build).runs);
    return runs;
}

typedef struct {
    uint64_t id;       // a runs_id
    uint64_t runs_now; // the most of any object that still holds these runs
} Kept;

// The runs in `before` that some object still holds, as a set of Kept.
static GHashTable *list_kept(View *before, View *after)
{
    GHashTable *all = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    FOR_EACH_VALUE (const Node, node, before->tree->nodes) {
        const Node *same = tree_node(after->tree, node->id);
        if (node->object)
            object_mark_written(node->object);
        if (!node->object || !same || !same->object)
            continue;
        const uint64_t runs_now = runs_of(same->object);
        FOR_EACH (const Build, build, node->object->builds) {
            FOR_EACH (const StoredTally, stored, build->tallies) {
                const Kept kept = {runs_id(build, stored), runs_now};
                const Kept *known = g_hash_table_lookup(all, &kept);
                if (still_holds(same->object, build, stored) &&
                    (!known || known->runs_now < runs_now))
                    g_hash_table_add(all, g_memdup2(&kept, sizeof kept));
            }
        }
    }
    return all;
}

typedef struct {
    uint64_t arcs;
    uint64_t runs_of_program; // the present runs of an object that kept the lost ones, or 0
} Loss;

static Loss loss_between(const Object *before, const Object *after, GHashTable *kept, LabelId only)
{
    Loss loss = {0};
    FOR_EACH (const Build, build, before->builds) {
        FOR_EACH (const StoredTally, stored, build->tallies) {
            if ((only != NO_LABEL && stored->key.label != only) ||
                still_holds(after, build, stored))
                continue;
            const uint64_t id = runs_id(build, stored);
            const Kept *other = id ? g_hash_table_lookup(kept, &id) : NULL;
            loss.arcs = count_add(loss.arcs, build_tally_totals(build, stored).arcs);
            loss.runs_of_program = MAX(loss.runs_of_program, other ? other->runs_now : 0);
        }
    }
    return loss;
}

static int compare_with(LossSearch *search, const StoredProfile *stored, const Snapshot *snapshot,
                        EventKind cause)
{
    const Profile *profile = search->profile;
    g_autoptr(View) before = NULL;
    TRY(reader_view(stored->reader, snapshot->name, &before));
    g_autoptr(GHashTable) kept = list_kept(before, stored->view);
    g_autofree char *evidence = g_strdup_printf(
        "its earlier counts were %s while other objects kept theirs, and are in snapshot %s",
        cause == EVENT_REPLACE ? "overwritten" : "reset", snapshot->name);
    for (uint32_t i = 0; g_hash_table_size(kept) && i < profile->entries->len; i++) {
        const ProfileEntry *entry = profile->entries->pdata[i];
        g_autofree char *path = g_strconcat(profile->prefix, entry->path, NULL);
        const Node *node = tree_find(before->tree, path);
        if (search->lost[i] || !search->surveys[i].compiler || !entry->object || !node ||
            !node->object)
            continue;
        const Loss loss =
            loss_between(node->object, entry->object, kept, profile->viewpoint.only_label);
        // Resetting all objects of one program, and no others, is no accident.
        const bool wiped = survey_is_all_zero(&search->surveys[i]) &&
                           (loss.runs_of_program || cause == EVENT_REPLACE);
        if (loss.arcs && (wiped || runs_of(entry->object) < loss.runs_of_program))
            report(search, i, wiped, evidence);
    }
    return 0;
}

static int64_t first_dump_in(const View *view)
{
    int64_t first = INT64_MAX;
    FOR_EACH_VALUE (const Node, node, view->tree->nodes)
        if (node->object)
            FOR_EACH (const Build, build, node->object->builds)
                first = MIN(first, build->first_dump);
    return first;
}

// How single objects lost counts between this snapshot and `next`, or EVENT_KINDS if none did. One
// line of the log may stand for several losses, and a loss may find its snapshot already taken.
static EventKind loss_after(const Snapshot *snapshot, int64_t next, const GPtrArray *events)
{
    EventKind cause = EVENT_KINDS;
    for (EventKind kind = EVENT_RESET; kind <= EVENT_REPLACE; kind++) {
        bool happened = snapshot_loss_after(snapshot) == kind;
        FOR_EACH (const Event, event, events)
            happened |= event->kind == kind && snapshot->time <= event->time && event->time < next;
        cause = happened ? kind : cause;
    }
    return cause;
}

// Whether every count since `first` came as a dump, and none has been taken away.
static bool has_only_dumps(const GPtrArray *events, int64_t first)
{
    bool saw_first = false;
    FOR_EACH (const Event, event, events) {
        const bool disturbs = event->kind != EVENT_RUN && event->kind != EVENT_SNAPSHOT;
        if (disturbs && event->time >= first)
            return false;
        saw_first |= event->kind == EVENT_RUN && event->time <= first;
    }
    return saw_first;
}

// Sets `complete` if the store knows that nothing was lost.
static int search_history(LossSearch *search, const StoredProfile *stored, bool *complete)
{
    g_autoptr(GPtrArray) events = NULL;
    TRY(store_load_events(stored->reader->store, &events));
    const int64_t first = first_dump_in(stored->view);
    const GPtrArray *snapshots = stored->reader->snapshots;
    int compared = 0;
    int64_t next = INT64_MAX;
    for (guint i = snapshots->len; i-- > 0 && compared < SNAPSHOTS_COMPARED_MAX;) {
        const Snapshot *snapshot = snapshots->pdata[i];
        if (snapshot->time < first)
            break;
        const bool is_earlier =
            !stored->snapshot || snapshot->generation < stored->snapshot->generation;
        const EventKind cause = is_earlier ? loss_after(snapshot, next, events) : EVENT_KINDS;
        next = snapshot->time;
        if (cause == EVENT_KINDS)
            continue;
        TRY(compare_with(search, stored, snapshot, cause));
        compared++;
    }
    *complete = compared == 0 && has_only_dumps(events, first);
    return 0;
}

// Whether the surveys are of all counts that there are, as the programs wrote them.
static bool shows_everything(const LossSearch *search)
{
    const Profile *profile = search->profile;
    for (uint32_t i = 0; i < profile->entries->len; i++) {
        const ProfileEntry *entry = profile->entries->pdata[i];
        if (entry->has_counts && !search->surveys[i].compiler)
            return false;
        if (!entry->object)
            continue;
        const Choice choice = profile_choose(profile, entry);
        if (choice.rules.policy != POLICY_SUM || choice.rules.weighted_sections)
            return false;
        FOR_EACH (const Build, build, entry->object->builds)
            if (!choice_adds(&choice, build) && !build_only_marks_labels(build))
                return false;
    }
    return !staleness_count(profile->viewpoint.staleness) && !profile->is_file && !*profile->prefix;
}

static void search_files(LossSearch *search)
{
    const GPtrArray *entries = search->profile->entries;
    const CountsSurvey *program = missing_counts_prove(search->surveys, entries->len);
    if (!program || !shows_everything(search))
        return;
    const char *name = ((const ProfileEntry *)entries->pdata[program - search->surveys])->path;
    if (!missing_counts_locate(search->surveys, entries->len, program, search->lost)) {
        findings_add(search->findings, FINDING_ODD_RUNS, name,
                     "the hottest counts of its %" PRIu64 " run%s are in no file of the profile",
                     program->runs, plural(program->runs));
        return;
    }
    g_autofree char *evidence = g_strdup_printf(
        "%s has %" PRIu64 ", and their hottest counts are in no file", name, program->runs);
    for (uint32_t i = 0; i < entries->len; i++)
        if (search->lost[i])
            report(search, i, survey_is_all_zero(&search->surveys[i]), evidence);
}

int losses_find(const Profile *profile, const CountsSurvey *surveys, Findings *findings,
                bool **lost)
{
    *lost = g_new0(bool, profile->entries->len + 1);
    LossSearch search = {profile, surveys, findings, *lost};
    const StoredProfile *stored = profile_stored(profile);
    bool complete = false;
    if (stored)
        TRY(search_history(&search, stored, &complete));
    if (!complete && !search.any_lost)
        search_files(&search);
    return 0;
}
