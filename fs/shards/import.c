#include "fs/shards/import.h"

#include "fs/base/log.h"
#include "fs/engine/dropped.h"
#include "fs/engine/edit.h"
#include "fs/engine/notes/notes_link.h"
#include "fs/engine/snapshots.h"
#include "fs/shards/moved_trees.h"
#include "fs/shards/origins.h"
#include "fs/store/disk_space.h"
#include "merge/model/object_codec.h"
#include "merge/model/shard.h"

#define FACT_PLAIN "plain/" // then a name: the origin last imported under it

// Notes stay in memory until they are saved, but a save rewrites every object that has changed. So
// saves are further apart in a larger store.
#define UNSAVED_LEAST (2 * MIB)
enum { UNSAVED_PER_STORED = 24 };

typedef struct {
    Engine *engine;
    const Writer *writer;
    const Archive *archive;
    const ImportPlan *plan;
    ImportOutcome *outcome;
    GPtrArray *paths;    // where each object of the archive goes
    GHashTable *by_path; // the same -> ArchivedObject
    LabelId *labels;     // the store's id for each of the archive's
    uint64_t unsaved_max;
    Origin *offered; // for each label of the archive, an origin of counts that were not reset, or 0
    ReproducibleOrigins *own; // of the counts held; NULL until a reproducible object comes
} Import;

// What has happened to the object in hand.
typedef struct {
    const char *path;
    bool goes_by_content; // It was exported with reproducible=yes.
    bool changed, left_out, has_equal;
} ImportProgress;

static int map_paths(const Import *import, GPtrArray *paths)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (ArchivedObject, archived, import->archive->objects) {
        char *mapped = path_map_apply(import->plan->map, archived->path);
        char *path = mapped ? mapped : g_strdup(archived->path);
        g_ptr_array_add(paths, path);
        import->outcome->mapped += mapped != NULL;
        if (!archive_path_is_valid(path))
            return fail(EINVAL, "cannot import %s: --map turns %s into %s, which no object can be",
                        import->plan->name, archived->path, path);
        if (archived->has_counts && !g_hash_table_add(taken, path))
            return fail(EEXIST, "cannot import %s: --map turns several objects into %s",
                        import->plan->name, path);
    }
    return 0;
}

static int place_objects(Import *import)
{
    g_autoptr(GPtrArray) mapped = g_ptr_array_new_with_free_func(g_free);
    TRY(map_paths(import, mapped));
    g_autoptr(GPtrArray) places = moved_trees_place(import->engine, import->archive, mapped);
    for (guint i = 0; i < places->len; i++) {
        ArchivedObject *archived = import->archive->objects->pdata[i];
        char *path =
            g_strdup((archive_path_is_valid(places->pdata[i]) ? places : mapped)->pdata[i]);
        g_ptr_array_add(import->paths, path);
        if (!g_hash_table_contains(import->by_path, path) || archived->has_counts)
            g_hash_table_insert(import->by_path, path, archived);
    }
    return 0;
}

static int check_place(const Import *import, const char *path)
{
    g_autofree char *part = g_strdup(path);
    for (NodeKind kind = NODE_OBJECT;; kind = NODE_DIRECTORY) {
        const Node *node = tree_find(engine_tree(import->engine), part);
        if ((node && node->kind != kind) ||
            (kind == NODE_DIRECTORY && g_hash_table_contains(import->by_path, part)))
            return fail(EEXIST, "cannot import %s: another kind of file, %s, is in the way of %s",
                        import->plan->name, part, path);
        char *slash = strrchr(part, '/');
        if (!slash)
            return 0;
        *slash = '\0';
    }
}

static int take_labels(const Import *import)
{
    const Labels *theirs = import->archive->labels;
    const Labels *ours = engine_state(import->engine)->labels;
    uint32_t total = labels_taken(ours);
    for (LabelId id = 0; id < labels_count(theirs); id++)
        total += labels_find(ours, labels_name(theirs, id)) == NO_LABEL;
    if (total > LABELS_MAX)
        return fail(ENOSPC, "cannot import %s: a store holds at most %u labels", import->plan->name,
                    LABELS_MAX);
    for (LabelId id = 0; id < labels_count(theirs); id++) {
        const char *label = labels_name(theirs, id);
        if (labels_find(ours, label) == NO_LABEL) {
            TRY(engine_reserve(import->engine, 0));
            TRY(engine_try(import->engine, (Change){.op = OP_LABEL, .label = label}));
        }
        import->labels[id] = labels_find(ours, label);
    }
    return 0;
}

// Whether the archive has the very tally that the node has of this origin, if it has any. Equal
// counts of another origin are not the same tally, and would add to it.
static bool stays_the_same(const Import *import, const Node *node, Origin origin)
{
    g_autofree char *path = node_path(node);
    const ArchivedObject *archived = g_hash_table_lookup(import->by_path, path);
    g_autoptr(Object) theirs = NULL;
    FOR_EACH (const Build, build, node->object->builds) {
        FOR_EACH (const StoredTally, held, build->tallies) {
            if (held->key.origin != origin)
                continue;
            if (origin != import->plan->origin)
                return false;
            if (archived && !theirs)
                theirs = archive_object(import->archive, archived);
            const Build *same = theirs ? object_find_build(theirs, build) : NULL;
            const StoredTally *offered =
                same && same->tallies->len ? same->tallies->pdata[0] : NULL;
            if (!offered || offered->size != held->size ||
                memcmp(offered->packed, held->packed, held->size) != 0)
                return false;
        }
    }
    return true;
}

static int drop_replaced(const Import *import, Origin origin, bool *held)
{
    Engine *engine = import->engine;
    g_autoptr(GPtrArray) nodes = tree_walk(engine_tree(engine)->root);
    FOR_EACH (Node, node, nodes) {
        if (!node_has_builds(node) || stays_the_same(import, node, origin))
            continue;
        TRY(engine_reserve(engine, 0));
        if (!*held)
            snapshot_before_destroying(engine, NULL, EVENT_REPLACE);
        *held = true;
        g_autofree char *path = node_path(node);
        import->outcome->changed += !g_hash_table_contains(import->by_path, path);
        TRY(engine_try(engine, (Change){.op = OP_DROP, .node = node->id, .origin = origin}));
        if (!node->notes.path && node->object->on_disk.sources == SOURCES_UNSEEN)
            notes_unlink(engine, node, NULL);
        edit_remove_if_empty(engine, node);
    }
    return 0;
}

static int replace_plain(const Import *import)
{
    g_autofree char *fact = g_strconcat(FACT_PLAIN, import->plan->plain, NULL);
    const Origin last = state_fact_number(engine_state(import->engine), fact);
    bool held = false;
    if (last && last != import->plan->origin)
        TRY(drop_replaced(import, last, &held));
    TRY(drop_replaced(import, import->plan->origin, &held));
    TRY(engine_reserve(import->engine, strlen(fact)));
    engine_set_fact_number(import->engine, fact, import->plan->origin);
    return 0;
}

// A log that has grown takes the place of what it held at its earlier imports.
static int drop_outgrown(const Import *import)
{
    const GArray *outgrown = import->plan->outgrown;
    bool held = false;
    for (guint i = 0; outgrown && i < outgrown->len; i++) {
        const Origin origin = g_array_index(outgrown, Origin, i);
        if (origins_was_imported(engine_state(import->engine)->facts, origin))
            TRY(drop_replaced(import, origin, &held));
    }
    return 0;
}

// Lets others have the engine, and meanwhile unpacks these notes, if there are any.
static int step_out_for_notes(const Import *import, const NotesId *id, GBytes **notes)
{
    Engine *engine = import->engine;
    if (engine_unsaved_bytes(engine) > import->unsaved_max)
        TRY(engine_save(engine));
    engine_throttle(engine);
    engine_step_out(engine);
    *notes = id->size ? archive_notes(import->archive, &id->file) : g_bytes_new(NULL, 0);
    engine_step_in(engine);
    return *notes ? 0 : -EIO;
}

static const Object *held_at(const Import *import, const char *path)
{
    const Node *node = tree_find(engine_tree(import->engine), path);
    return node ? node->object : NULL;
}

// The content to journal with a change: none, if the store has it for this object already.
static Span unless_held(const Object *object, const NotesId *id, GBytes *notes)
{
    bool held = digest_equal(&object->on_disk.file, &id->file);
    FOR_EACH (const Build, build, object->builds)
        held |= digest_equal(&build->notes.file, &id->file);
    return held ? (Span){NULL, 0} : span_of_bytes(notes);
}

typedef struct {
    const GArray *dropped;
    const Build *held; // may be NULL
    const State *state;
} Memory;

static bool was_reset(const Build *build, const StoredTally *stored, const void *context)
{
    (void)build;
    const Memory *memory = context;
    return !build_sequence(memory->held, stored->key) &&
           (dropped_includes(memory->dropped, stored) || dropped_with_label(memory->state, stored));
}

typedef struct {
    const ReproducibleOrigins *own;
    const Build *held; // may be NULL
} Holdings;

static bool is_held_already(const Build *build, const StoredTally *stored, const void *context)
{
    (void)build;
    const Holdings *holdings = context;
    return reproducible_origins_include(holdings->own, stored->key) ||
           build_sequence(holdings->held, stored->key);
}

// `offered` is what is left of `build`, with the store's label ids.
static void note_offered(const Import *import, const Build *build, const Build *offered)
{
    FOR_EACH (const StoredTally, stored, build->tallies) {
        const TallyKey key = stored->key;
        if (!import->offered[key.label] &&
            build_sequence(offered, (TallyKey){key.origin, import->labels[key.label]}))
            import->offered[key.label] = key.origin;
    }
}

static int take_build(const Import *import, const Build *build, ImportProgress *progress)
{
    Engine *engine = import->engine;
    g_autoptr(GBytes) notes = NULL;
    TRY(step_out_for_notes(import, &build->notes, &notes));
    const Object *object = held_at(import, progress->path);
    const Build *held = object ? object_find_build(object, build) : NULL;

    g_autoptr(Object) offer = object_new();
    object_copy_build(offer, build, import->labels);
    g_autoptr(GArray) dropped = dropped_at(engine_state(engine), progress->path);
    if (!import->plan->revive &&
        object_drop(offer, was_reset, &(Memory){dropped, held, engine_state(engine)}))
        progress->left_out = true;
    if (progress->goes_by_content &&
        object_drop(offer, is_held_already, &(Holdings){import->own, held}))
        progress->has_equal = true;
    if (offer->builds->len == 0)
        return 0;
    note_offered(import, build, offer->builds->pdata[0]);
    if (!build_gains_from(held, offer->builds->pdata[0]))
        return 0;

    const Build *offered = offer->builds->pdata[0];
    if (import->plan->is_final &&
        build_sequence(held, ((StoredTally *)offered->tallies->pdata[0])->key))
        return 0;

    g_autoptr(GByteArray) encoded = g_byte_array_new();
    object_encode(offer, encoded);
    TRY(engine_reserve(engine, encoded->len + build->notes.size));
    Node *node = NULL;
    TRY(edit_object_at(engine, import->writer, progress->path, &node));
    progress->changed = true;
    return engine_try(engine, (Change){.op = state_import_op(engine_state(engine)),
                                       .node = node->id,
                                       .extra = span_of(encoded),
                                       .data = unless_held(node->object, &build->notes, notes)});
}

// Notes on this machine's disk tell which code is current. Where there are none, the newest that
// any shard has seen take their place.
static int take_newest_notes(const Import *import, const Object *theirs, ImportProgress *progress)
{
    Engine *engine = import->engine;
    const NotesId *offered = object_newest_notes(theirs);
    g_autoptr(GBytes) notes = NULL;
    TRY(step_out_for_notes(import, offered, &notes));
    Node *node = tree_find(engine_tree(engine), progress->path);
    if (!offered->size || (node ? node->notes.path != NULL : progress->left_out))
        return 0;
    TRY(engine_reserve(engine, offered->size));
    TRY(edit_object_at(engine, import->writer, progress->path, &node));
    const NotesId newest = *notes_id_newer(object_newest_notes(node->object), offered);
    if (!notes_id_of_same_compilation(&node->object->on_disk, &newest) &&
        notes_id_newer(&node->object->on_disk, &newest) == &newest) {
        notes_keep(engine, node, &newest, unless_held(node->object, &newest, notes),
                   object_code_of(theirs, &newest));
        progress->changed = true;
    }
    return 0;
}

// No dump tells which labels ran with an object that has only data. If the shard's data is not the
// store's, its labels are marked with it, so that those on the side that is not shown are stale.
static void mark_other_data(const Import *import, Object *theirs, const char *path)
{
    const Object *ours = held_at(import, path);
    if (!ours || !ours->code || !ours->code->whole || !theirs->code || !theirs->code->whole ||
        code_has_counters(theirs->code) ||
        !(code_data_changed(theirs->code, ours->code) ||
          code_data_changed(ours->code, theirs->code)))
        return;
    const uint32_t count = labels_count(import->archive->labels);
    g_autofree bool *used = g_new(bool, count);
    Origin origin = 0;
    for (LabelId label = 0; label < count; label++) {
        used[label] = import->offered[label] != 0;
        origin = MAX(origin, import->offered[label]);
    }
    object_mark_labels(theirs, origin, used, count, theirs->on_disk.compiled);
}

static int take_object(Import *import, const ArchivedObject *archived, const char *path)
{
    engine_step_out(import->engine);
    g_autoptr(Object) theirs = archive_object(import->archive, archived);
    engine_step_in(import->engine);
    if (!theirs)
        return -EIO;
    const Viewpoint exported = {import->archive->settings, import->archive->labels, NULL, NO_LABEL};
    const Choice shown = policy_choose(&exported, theirs, archived->path);
    TRY(origins_remember(import->engine, &shown));
    mark_other_data(import, theirs, path);
    ImportProgress progress = {path, choice_is_from_reproducible_archive(&shown)};
    if (progress.goes_by_content && !import->own)
        import->own = origins_by_content(import->engine, import->archive->settings);
    FOR_EACH (const Build, build, theirs->builds)
        TRY(take_build(import, build, &progress));
    TRY(take_newest_notes(import, theirs, &progress));
    import->outcome->objects++;
    import->outcome->changed += progress.changed;
    import->outcome->left_out += progress.left_out;
    import->outcome->equal += progress.has_equal;
    return 0;
}

static int take_objects(Import *import, bool with_counts)
{
    for (guint i = 0; i < import->paths->len; i++) {
        const ArchivedObject *archived = import->archive->objects->pdata[i];
        const char *path = import->paths->pdata[i];
        const int status =
            archived->has_counts == with_counts ? take_object(import, archived, path) : 0;
        if (status < 0)
            return fail(-status, "only a part of %s was imported: %s: %s; import it again",
                        import->plan->name, path, strerror(-status));
    }
    return 0;
}

static int take_all(Import *import)
{
    const ImportPlan *plan = import->plan;
    if (plan->is_final && origins_hold_longer_stream(import->engine, plan->origin))
        return 0;
    TRY(place_objects(import));
    FOR_EACH (const char, path, import->paths)
        TRY(check_place(import, path));
    TRY(take_labels(import));
    if (import->plan->plain)
        TRY(replace_plain(import));
    TRY(drop_outgrown(import));
    TRY(take_objects(import, true));
    TRY(take_objects(import, false)); // By now it is known which labels to mark.
    if (import->outcome->changed && plan->outgrown && plan->outgrown->len)
        TRY(origins_remember_starts(import->engine, plan->origin, plan->outgrown));
    if (import->outcome->changed)
        engine_log(import->engine, EVENT_IMPORT, import->writer, import->plan->name,
                   import->outcome->changed);
    return 0;
}

int import_archive(Engine *engine, const Writer *writer, const Archive *archive,
                   const ImportPlan *plan, ImportOutcome *outcome)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_path = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree LabelId *labels = g_new(LabelId, labels_count(archive->labels));
    g_autofree Origin *offered = g_new0(Origin, labels_count(archive->labels));
    const uint64_t unsaved_max =
        MAX(UNSAVED_LEAST, disk_space_used(engine_home(engine)) / UNSAVED_PER_STORED);
    engine_hold_labels(engine);
    Import import = {engine, writer,  archive, plan,        outcome,
                     paths,  by_path, labels,  unsaved_max, offered};
    const int status = take_all(&import);
    g_clear_pointer(&import.own, reproducible_origins_free);
    engine_release_labels(engine);
    return status;
}
