#include "fs/shards/moved_trees.h"

#include "fs/engine/notes/notes_link.h"
#include "merge/coverage/checkouts.h"
#include "merge/coverage/placement.h"
#include "merge/model/shard.h"

#define FACT_CHECKOUTS "checkouts/" // then a hash of the value, which is two paths

// Shards may be many, but the first to arrive has named the object.
enum { BUILDS_COMPARED = 4 };

typedef struct {
    Engine *engine;
    const Archive *archive;
    GHashTable *by_path; // -> ArchivedObject
} Comparison;

static const Object *our_object(const Comparison *comparison, const char *path)
{
    const Node *node = tree_find(engine_tree(comparison->engine), path);
    return node ? node->object : NULL;
}

static Object *load_their_object(const Comparison *comparison, const char *path)
{
    engine_step_out(comparison->engine);
    Object *object =
        archive_object(comparison->archive, g_hash_table_lookup(comparison->by_path, path));
    engine_step_in(comparison->engine);
    return object;
}

static GBytes *read_stored_notes(const Engine *engine, const NotesId *id)
{
    GBytes *file = NULL;
    return id->size && blobs_read(engine_state(engine)->blobs, &id->file, &file) == 0 ? file : NULL;
}

static GPtrArray *read_notes(Side side, const char *path, void *context)
{
    const Comparison *comparison = context;
    g_autoptr(Object) theirs = side == THEIRS ? load_their_object(comparison, path) : NULL;
    const Object *object = side == THEIRS ? theirs : our_object(comparison, path);
    GPtrArray *files = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    const NotesId *last = NULL;
    for (guint i = 0; object && i <= MIN(object->builds->len, BUILDS_COMPARED); i++) {
        const NotesId *id =
            i ? &((const Build *)object->builds->pdata[i - 1])->notes : &object->on_disk;
        if (last && digest_equal(&last->file, &id->file))
            continue;
        last = id;
        GBytes *file = theirs ? archive_notes(comparison->archive, &id->file)
                              : read_stored_notes(comparison->engine, id);
        if (file)
            g_ptr_array_add(files, file);
    }
    return files;
}

static bool are_same_code(const char *our_path, const char *their_path, void *context)
{
    g_autoptr(Object) theirs = load_their_object(context, their_path);
    const Object *ours = our_object(context, our_path);
    return ours && theirs && objects_share_code(ours, theirs);
}

static bool has_counts(const char *path, void *context)
{
    const Comparison *comparison = context;
    return ((const ArchivedObject *)g_hash_table_lookup(comparison->by_path, path))->has_counts;
}

static void remember_move(Engine *engine, const TreeMove *move)
{
    g_autoptr(GByteArray) value = g_byte_array_new();
    wire_put_text(value, move->from);
    wire_put_text(value, move->to);
    g_autofree char *key = g_strdup_printf(FACT_CHECKOUTS "%016" G_GINT64_MODIFIER "x",
                                           fingerprint_of(span_of(value)));
    if (!state_fact(engine_state(engine), key).size && engine_reserve(engine, value->len) == 0)
        engine_set_fact(engine, key, span_of(value));
}

// Returns whether the two objects had anything to tell.
static bool learn_checkouts(Comparison *comparison, const char *our_path, const char *their_path)
{
    if (!our_object(comparison, our_path) || !are_same_code(our_path, their_path, comparison))
        return false;
    g_autoptr(GPtrArray) our_files = read_notes(OURS, our_path, comparison);
    g_autoptr(GPtrArray) their_files = read_notes(THEIRS, their_path, comparison);
    g_auto(Notes) ours = {0};
    g_auto(Notes) theirs = {0};
    if (!our_files->len || !their_files->len ||
        notes_parse(&ours, span_of_bytes(our_files->pdata[0])).kind ||
        notes_parse(&theirs, span_of_bytes(their_files->pdata[0])).kind)
        return false;
    g_autoptr(GPtrArray) moves = tree_moves_between(&theirs, &ours);
    FOR_EACH (const TreeMove, move, moves)
        remember_move(comparison->engine, move);
    return ours.sources->len > 0;
}

GPtrArray *moved_trees_place(Engine *engine, const Archive *archive, const GPtrArray *paths)
{
    g_autoptr(GHashTable) by_path = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < paths->len; i++)
        g_hash_table_insert(by_path, paths->pdata[i], archive->objects->pdata[i]);
    g_autoptr(GPtrArray) ours = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH_VALUE (const Node, node, engine_tree(engine)->nodes)
        if (node->object && node->parent)
            g_ptr_array_add(ours, node_path(node));
    Comparison comparison = {engine, archive, by_path};
    GPtrArray *places = placement_find(&(Placement){{ours, paths},
                                                    engine_home(engine)->path,
                                                    read_notes,
                                                    are_same_code,
                                                    has_counts,
                                                    &comparison});

    // One object speaks for its directory.
    g_autoptr(GHashTable) heard = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < paths->len; i++) {
        g_autofree char *directory = g_path_get_dirname(paths->pdata[i]);
        if (!g_hash_table_contains(heard, directory) &&
            learn_checkouts(&comparison, places->pdata[i], paths->pdata[i]))
            g_hash_table_add(heard, g_steal_pointer(&directory));
    }
    return places;
}

typedef struct {
    const Home *home;
    User reader;
    const PathMap *map;
    Checkouts *checkouts;
    bool mapped;
} Renamer;

static bool exists_outside(const char *directory, const void *context)
{
    const Renamer *renamer = context;
    g_autofree char *resolved = NULL;
    auto_fd fd = outside_open_directory(renamer->home, renamer->reader, directory, &resolved);
    return fd >= 0;
}

// Call it without the lock. Gives NULL if all names stay, and otherwise changes `id` to match.
static GBytes *rename_in_notes(Renamer *renamer, GBytes *file, NotesId *id)
{
    g_autoptr(GBytes) renamed =
        checkouts_rename(renamer->checkouts, renamer->map, file, &renamer->mapped);
    g_auto(Notes) notes = {0};
    if (!renamed || notes_parse(&notes, span_of_bytes(renamed)).kind)
        return NULL;
    const NotesId content = notes_identify(&notes, span_of_bytes(renamed));
    id->file = content.file;
    id->size = content.size;
    id->shape = content.shape;
    return g_steal_pointer(&renamed);
}

static Node *with_foreign_notes(Engine *engine, NodeId id)
{
    Node *node = tree_node(engine_tree(engine), id);
    return node && node->object && node->object->on_disk.size && !node->notes.path &&
                   !node->notes.withdrawn
               ? node
               : NULL;
}

static int rename_in_object(Engine *engine, NodeId id, Renamer *renamer)
{
    Node *node = with_foreign_notes(engine, id);
    g_autoptr(GBytes) file = node ? read_stored_notes(engine, &node->object->on_disk) : NULL;
    if (!file)
        return 0;
    const NotesId old = node->object->on_disk;
    NotesId new = old;
    engine_throttle(engine);
    engine_step_out(engine);
    g_autoptr(GBytes) renamed = rename_in_notes(renamer, file, &new);
    engine_step_in(engine);
    node = with_foreign_notes(engine, id);
    if (!renamed || !node || !notes_id_equal(&old, &node->object->on_disk))
        return 0;
    TRY(engine_reserve(engine, new.size));
    notes_keep(engine, node, &new, span_of_bytes(renamed), node->object->code);
    return 0;
}

// Returns whether there are any.
static bool recall_checkouts(const Engine *engine, Checkouts *checkouts)
{
    bool any = false;
    GHashTableIter facts;
    g_hash_table_iter_init(&facts, engine_state(engine)->facts);
    for (void *key, *value; g_hash_table_iter_next(&facts, &key, &value);) {
        if (!g_str_has_prefix(key, FACT_CHECKOUTS))
            continue;
        Wire in = wire_open(span_of_bytes(value));
        const char *one = wire_get_text(&in);
        const char *other = wire_get_text(&in);
        if (one && other && *one == '/' && *other == '/')
            checkouts_add(checkouts, one, other);
        any = true;
    }
    return any;
}

int moved_trees_rename_sources(Engine *engine, const PathMap *map, bool *mapped)
{
    const Writer *self = engine_self(engine);
    Renamer renamer = {engine_home(engine), {self->uid, self->gid}, map};
    g_autoptr(Checkouts) checkouts = renamer.checkouts =
        checkouts_new(renamer.home->path, exists_outside, &renamer);
    if (!recall_checkouts(engine, checkouts) && path_map_is_empty(map))
        return 0;
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(NodeId));
    FOR_EACH_VALUE (const Node, node, engine_tree(engine)->nodes)
        g_array_append_val(ids, node->id);
    int status = 0;
    for (guint i = 0; i < ids->len && status == 0; i++)
        status = rename_in_object(engine, g_array_index(ids, NodeId, i), &renamer);
    *mapped = renamer.mapped;
    return status;
}
