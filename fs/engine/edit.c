#include "fs/engine/edit.h"

#include "fs/base/log.h"
#include "fs/engine/engine_private.h"
#include "fs/engine/notes/notes_link.h"
#include "fs/engine/profile_uses.h"
#include "fs/engine/snapshots.h"
#include "merge/base/names.h"
#include "merge/formats/modules.h"

#include <limits.h>

bool name_is_reserved(const char *name)
{
    return g_strv_contains(
        (const char *[]){STORE_NAME, SNAPSHOTS_NAME, LABELS_NAME, BUILDS_NAME, NULL}, name);
}

int edit_make(Engine *engine, const Writer *writer, Node *parent, const char *name, NodeKind kind,
              mode_t mode, const char *target, Node **made)
{
    if (strlen(name) > NODE_NAME_MAX)
        return -ENAMETOOLONG;
    if (node_child(parent, name) || (parent->id == ROOT_ID && name_is_reserved(name)))
        return -EEXIST;
    if (engine->state.progress.next_node >> NODE_ID_BITS)
        return -ENOSPC;
    TRY(engine_afford(engine, 0));
    const bool inherits = parent->mode & S_ISGID;
    TRY(engine_try(engine,
                   (Change){.op = OP_MAKE,
                            .parent = parent->id,
                            .name = name,
                            .kind = kind,
                            .mode = mode | (inherits && kind == NODE_DIRECTORY ? S_ISGID : 0),
                            .uid = writer->uid,
                            .gid = inherits ? parent->gid : writer->gid,
                            .detail = target}));
    *made = node_child(parent, name);
    return 0;
}

int edit_node_at(Engine *engine, const Writer *writer, const char *path, NodeKind kind, Node **node)
{
    Node *at = tree_find(engine_tree(engine), path);
    if (!at) {
        if (!path_is_plain(path) || strlen(path) >= PATH_MAX)
            return -EINVAL;
        g_auto(GStrv) names = g_strsplit(path, "/", -1);
        at = engine_tree(engine)->root;
        for (char **name = names; *name; name++) {
            if (!at->children)
                return -ENOTDIR;
            const NodeKind wanted = name[1] ? NODE_DIRECTORY : kind;
            if (node_child(at, *name))
                at = node_child(at, *name);
            else
                TRY(edit_make(engine, writer, at, *name, wanted,
                              wanted == NODE_DIRECTORY ? 0755 : 0644, NULL, &at));
        }
    }
    *node = at;
    return at->kind == kind ? 0 : -EEXIST;
}

void edit_set_attributes(Engine *engine, const Node *node, mode_t mode, uid_t uid, gid_t gid,
                         int64_t mtime)
{
    if (node->mode != (mode & ALLPERMS) || node->uid != uid || node->gid != gid ||
        node->mtime != mtime)
        engine_apply(engine, (Change){.op = OP_ATTRIBUTES,
                                      .node = node->id,
                                      .mode = mode & ALLPERMS,
                                      .uid = uid,
                                      .gid = gid,
                                      .mtime = (uint64_t)mtime});
}

static bool has_counts_to_drop(const Node *node, uint64_t flags)
{
    FOR_EACH (const Build, build, node->object->builds)
        FOR_EACH (const StoredTally, stored, build->tallies)
            if (!stored->key.unwritten || !(flags & KEEP_UNWRITTEN))
                return true;
    return node->damaged;
}

// The notes outlive the counts, so that the code shows as not run rather than not at all.
static void drop_keeping_notes(Engine *engine, Node *node, const char *label, uint64_t flags)
{
    const Choice choice = node->object->on_disk.size
                              ? (Choice){0}
                              : view_choose_unbalanced(engine->state.live, node, NO_LABEL);
    const NotesId shown = choice.notes ? *choice.notes : (NotesId){0};
    engine_apply(engine, (Change){.op = OP_DROP, .node = node->id, .label = label, .flags = flags});
    if (shown.size && !node_has_builds(node) && !node->notes.withdrawn)
        notes_recall(engine, node, &shown);
}

void edit_drop_counts(Engine *engine, const Writer *writer, Node *node, EventKind cause,
                      uint64_t flags)
{
    if (!has_counts_to_drop(node, flags))
        return;
    snapshot_before_destroying(engine, node, cause);
    g_autofree char *path = node_path(node);
    engine_log(engine, cause, writer, path, 1);
    drop_keeping_notes(engine, node, NULL, flags);
}

void edit_remove_if_empty(Engine *engine, const Node *node)
{
    if (!node_has_builds(node) && !node->damaged &&
        (!node->object->on_disk.size || node->notes.withdrawn))
        engine_apply(engine, (Change){.op = OP_REMOVE, .node = node->id});
}

static bool shows_a_build(const Engine *engine, const Node *node)
{
    if (!node || !node_has_builds(node))
        return false;
    const Choice choice = view_choose_unbalanced(engine->state.live, node, NO_LABEL);
    return choice.build && (!choice.build->successor || choice_has_counts(&choice));
}

static bool any_shows_a_build(Engine *engine)
{
    if (shows_a_build(engine, tree_node(engine_tree(engine), engine->last_seen_shown)))
        return true;
    FOR_EACH_VALUE (const Node, node, engine_tree(engine)->nodes) {
        engine->last_seen_shown = node->id;
        if (shows_a_build(engine, node))
            return true;
    }
    return false;
}

void edit_reset(Engine *engine, const Writer *writer, Node *node, uint64_t flags)
{
    const bool was_shown = shows_a_build(engine, node);
    edit_drop_counts(engine, writer, node, EVENT_RESET, flags);
    edit_remove_if_empty(engine, node);
    if (!was_shown || any_shows_a_build(engine))
        return;
    // Whoever removed every .gcda file could not see the objects that were edited and have not run
    // since. Their counts would come back if the edit were reverted.
    FOR_EACH_VALUE (Node, hidden, engine_tree(engine)->nodes)
        if (hidden->object && hidden->object->builds->len)
            edit_drop_counts(engine, writer, hidden, EVENT_RESET, flags);
}

void edit_remove_notes(Engine *engine, Node *node)
{
    // This may be part of `rm -r`, whose snapshot should still have the notes.
    if (node_has_builds(node))
        snapshot_before_destroying(engine, node, EVENT_RESET);
    notes_withdraw(engine, node);
    edit_remove_if_empty(engine, node);
}

// The objects that have counts under the label, or any counts if that is NULL.
static GPtrArray *objects_to_reset(const Engine *engine, const char *label)
{
    const LabelId id = label ? labels_find(engine->state.labels, label) : NO_LABEL;
    GPtrArray *nodes = g_ptr_array_new();
    FOR_EACH_VALUE (Node, node, engine_tree(engine)->nodes)
        if (node->object &&
            (label ? object_has_label(node->object, id) : has_counts_to_drop(node, 0)))
            g_ptr_array_add(nodes, node);
    return nodes;
}

void edit_drop_label(Engine *engine, Writer writer, const char *label)
{
    g_autoptr(GPtrArray) nodes = objects_to_reset(engine, label);
    uint64_t with_counts = 0;
    FOR_EACH (const Node, node, nodes)
        with_counts += node_has_builds(node) || node->damaged;
    writer.label = label;
    if (nodes->len)
        engine_log(engine, EVENT_RESET, &writer, NULL, with_counts);
    FOR_EACH (Node, node, nodes) {
        drop_keeping_notes(engine, node, label, label ? EVERYWHERE : 0);
        if (engine->source.note_loss)
            engine->source.note_loss(engine->source.context, node);
        if (name_is_module_object(node->name)) // A rebuild may leave its name unused for good.
            edit_remove_if_empty(engine, node);
    }
}

int edit_reset_labels(Engine *engine, const Writer *writer, const GPtrArray *labels,
                      uint64_t *objects)
{
    g_autoptr(GHashTable) affected = g_hash_table_new(NULL, NULL);
    FOR_EACH (const char, label, labels) {
        g_autoptr(GPtrArray) nodes = objects_to_reset(engine, label);
        if (label && nodes->len == 0)
            return fail(ENOENT, "no counts have the label '%s'", label);
        FOR_EACH (Node, node, nodes)
            g_hash_table_add(affected, GSIZE_TO_POINTER(node->id));
    }
    *objects = 0;
    FOR_EACH_VALUE (const void, id, affected) {
        const Node *node = tree_node(engine_tree(engine), GPOINTER_TO_SIZE(id));
        *objects += node_has_builds(node) || node->damaged;
    }
    if (g_hash_table_size(affected) == 0)
        return 0;

    TRY(engine_reserve(engine, 0));
    snapshot_before_destroying(engine, NULL, EVENT_RESET);
    Writer line = *writer;
    FOR_EACH (const char, label, labels) {
        edit_drop_label(engine, line, label);
        if (!label)
            profile_uses_forget(engine);
        line.run++; // Each label gets a line of its own in the log.
    }
    FOR_EACH_VALUE (const void, id, affected) {
        const Node *node = tree_node(engine_tree(engine), GPOINTER_TO_SIZE(id));
        if (node)
            edit_remove_if_empty(engine, node);
    }
    return 0;
}

int edit_reset_all(Engine *engine, const Writer *writer, const char *label, uint64_t *objects)
{
    g_autoptr(GPtrArray) labels = g_ptr_array_new();
    g_ptr_array_add(labels, (char *)label);
    return edit_reset_labels(engine, writer, labels, objects);
}

bool edit_is_removable(const Engine *engine, Node *directory)
{
    FOR_EACH_VALUE (const Node, child, directory->children) {
        if (!child->object || child->damaged)
            return false;
        const Choice choice = view_choose_unbalanced(engine->state.live, child, NO_LABEL);
        if (choice_has_counts(&choice))
            return false;
    }
    return true;
}

void edit_remove_directory(Engine *engine, const Writer *writer, Node *directory)
{
    g_autoptr(GPtrArray) nodes = tree_walk(directory);
    FOR_EACH (Node, node, nodes)
        if (node->object)
            edit_drop_counts(engine, writer, node, EVENT_RESET, 0);
    for (guint i = nodes->len; i-- > 0;)
        engine_apply(engine, (Change){.op = OP_REMOVE, .node = ((Node *)nodes->pdata[i])->id});
}

int edit_fill_file(Engine *engine, const Node *file, Span bytes)
{
    TRY(engine_try(engine, (Change){.op = OP_RESIZE, .node = file->id}));
    return engine_try(engine, (Change){.op = OP_WRITE, .node = file->id, .data = bytes});
}

int edit_detach_notes(Engine *engine, const Writer *writer, Node *node)
{
    const Choice choice = view_choose_unbalanced(engine->state.live, node, NO_LABEL);
    const NotesId *notes = view_notes(node, &choice);
    if (!notes)
        return 0;
    g_autoptr(GBytes) bytes = NULL;
    TRY(blobs_read(engine->state.blobs, &notes->file, &bytes));
    TRY(engine_reserve(engine, notes->size));
    g_autofree char *name = name_of_notes(node->name);
    Node *file = NULL;
    TRY(edit_make(engine, writer, node->parent, name, NODE_FILE, node->mode, NULL, &file));
    TRY(edit_fill_file(engine, file, span_of_bytes(bytes)));
    notes_withdraw(engine, node);
    edit_remove_if_empty(engine, node);
    return 0;
}

void edit_drop_unlinked(Engine *engine)
{
    g_autoptr(GPtrArray) unlinked = g_ptr_array_new();
    FOR_EACH_VALUE (Node, node, engine_tree(engine)->nodes)
        if (!node->parent && node->content)
            g_ptr_array_add(unlinked, node);
    FOR_EACH (const Node, node, unlinked)
        engine_apply(engine, (Change){.op = OP_REMOVE, .node = node->id});
}
