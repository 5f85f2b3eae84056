// Making, removing and renaming the entries of directories.
#include "fs/mount/mount_private.h"

#include "fs/engine/edit.h"
#include "fs/engine/intake.h"
#include "fs/engine/notes/notes_search.h"
#include "fs/engine/snapshots.h"
#include "fs/mount/access.h"
#include "fs/mount/indexes.h"
#include "fs/mount/label_directories.h"
#include "fs/mount/refusals.h"
#include "merge/base/names.h"

static int prepare_entry(Mount *mount, const Inode *directory, const char *name)
{
    if (!directory->node->children)
        return -ENOTDIR;
    if (directory->node->id == ROOT_ID && name_is_reserved(name))
        return -EPERM;
    return engine_reserve(mount->engine, 0);
}

int mount_resolve_for_edit(Mount *mount, Ino ino, const char *name, Inode *directory)
{
    TRY(inode_resolve_lightly(mount, ino, directory));
    return inode_is_writable(directory) ? prepare_entry(mount, directory, name) : -EROFS;
}

int mount_resolve_for_dump(Mount *mount, Ino ino, const char *name, Inode *directory)
{
    TRY(inode_resolve_lightly(mount, ino, directory));
    return inode_takes_dumps(directory) ? prepare_entry(mount, directory, name) : -EROFS;
}

static bool is_snapshots_directory(Mount *mount, Ino ino)
{
    Inode inode;
    return inode_resolve_lightly(mount, ino, &inode) == 0 && inode.role == ROLE_SNAPSHOTS;
}

static int make(Mount *mount, const Caller *caller, const Inode *directory, const char *name,
                NodeKind kind, mode_t mode, const char *target, Entry *entry)
{
    Inode made = inode_at(directory, ROLE_NODE, NULL);
    made.route.doubled &= kind == NODE_DIRECTORY;
    TRY(edit_make(mount->engine, &(Writer){.uid = caller->uid, .gid = caller->gid}, directory->node,
                  name, kind, mode & ALLPERMS, target, &made.node));
    return mount_describe(mount, &made, entry);
}

// Runtimes make the directories above their dumps, so the rules for dumps hold here.
static int make_directory(Mount *mount, const Caller *caller, Ino parent, const char *name,
                          mode_t mode, Entry *entry)
{
    Inode directory;
    TRY(inode_resolve_lightly(mount, parent, &directory));
    if (directory.role == ROLE_LABELS && !inode_is_in_snapshot(&directory)) {
        Inode made;
        TRY(access_new_label(mount, caller));
        TRY(label_directory_make(mount, &directory, name, &made));
        return mount_describe(mount, &made, entry);
    }
    TRY(mount_resolve_for_dump(mount, parent, name, &directory));
    TRY(access_dump(mount, caller, directory.node));
    return make(mount, caller, &directory, name, NODE_DIRECTORY, mode, NULL, entry);
}

int mount_mkdir(Mount *mount, const Caller *caller, Ino parent, const char *name, mode_t mode,
                Entry *entry)
{
    if (!is_snapshots_directory(mount, parent))
        return refusal_of_dump(mount, caller, parent, name,
                               make_directory(mount, caller, parent, name, mode, entry));
    TRY(access_top(mount, caller, W_OK));
    g_autoptr(Process) process = caller_process(mount, caller);
    g_autofree char *taken = NULL;
    TRY(snapshot_take(mount->engine, &process->writer, name, &taken));
    return mount_lookup(mount, caller, parent, name, entry);
}

int mount_symlink(Mount *mount, const Caller *caller, Ino parent, const char *name,
                  const char *target, Entry *entry)
{
    Inode directory;
    TRY(mount_resolve_for_edit(mount, parent, name, &directory));
    TRY(access_inode(mount, caller, &directory, W_OK | X_OK));
    return make(mount, caller, &directory, name, NODE_SYMLINK, ACCESSPERMS, target, entry);
}

// Also finds an object that is out of view, which the kernel may still know by name.
static int find_to_remove(Mount *mount, const Caller *caller, const Inode *directory,
                          const char *name, Inode *found)
{
    if (!mount_find(directory, name, found) && !(found->node && found->role == ROLE_NODE))
        return -ENOENT;
    return access_removal(mount, caller, directory, found->node);
}

static void remove_ordinary(Mount *mount, const Node *node)
{
    // The notes that it was hiding do not take its place.
    g_autofree char *counts = name_is_notes(node->name) ? name_of_counts(node->name) : NULL;
    Node *object = counts ? node_child(node->parent, counts) : NULL;
    if (object && object->object)
        edit_remove_notes(mount->engine, object);
    const bool open = handles_any_on(mount->handles, node->id) && node->content;
    engine_apply(mount->engine,
                 (Change){.op = OP_REMOVE, .node = node->id, .flags = open ? KEEP_OPEN : 0});
}

int mount_unlink(Mount *mount, const Caller *caller, Ino parent, const char *name)
{
    g_autoptr(Process) process = caller_process(mount, caller);
    mount_refresh_entry(mount, parent, name);
    Inode directory;
    Inode found;
    TRY(mount_resolve_for_edit(mount, parent, name, &directory));
    if (index_find(mount, &directory, name, &found))
        return index_remove(mount, caller, &found);
    TRY(find_to_remove(mount, caller, &directory, name, &found));
    if (found.node->children)
        return -EISDIR;
    if (found.role == ROLE_NOTES) {
        edit_remove_notes(mount->engine, found.node);
        // In the middle of `rm -r`, a search would bring the notes back.
        mount_put_off_scan(mount, caller);
    } else if (found.node->object) {
        edit_reset(mount->engine, &process->writer, found.node, 0);
    } else {
        remove_ordinary(mount, found.node);
    }
    return 0;
}

static int delete_snapshot(Mount *mount, const Caller *caller, const char *name)
{
    const Snapshot *snapshot = state_snapshot_named(engine_state(mount->engine), name);
    if (!access_is_owner(caller, mount))
        return -EPERM;
    TRY(snapshot ? snapshot_delete(mount->engine, snapshot) : -ENOENT);
    return engine_save(mount->engine);
}

static int check_removable(Mount *mount, Node *directory)
{
    if (!directory->children)
        return -ENOTDIR;
    return edit_is_removable(mount->engine, directory) ? 0 : -ENOTEMPTY;
}

int mount_rmdir(Mount *mount, const Caller *caller, Ino parent, const char *name)
{
    if (is_snapshots_directory(mount, parent))
        return delete_snapshot(mount, caller, name);
    g_autoptr(Process) process = caller_process(mount, caller);
    Inode directory;
    Inode found;
    TRY(mount_resolve_for_edit(mount, parent, name, &directory));
    TRY(find_to_remove(mount, caller, &directory, name, &found));
    TRY(check_removable(mount, found.node));
    edit_remove_directory(mount->engine, &process->writer, found.node);
    return 0;
}

typedef struct {
    Mount *mount;
    const Caller *caller;
    const Writer *writer;
    Ino old_parent, parent;
    const char *old_name, *name;
    bool may_replace;

    // From resolve_move, and valid until the engine's lock is let go.
    Inode source;
    Node *directory; // where it goes
} Renaming;

static int check_move(const Renaming *move, const Inode *to)
{
    Inode old;
    if (mount_find(to, move->name, &old)) {
        TRY(move->may_replace ? 0 : -EEXIST);
        TRY(access_removal(move->mount, move->caller, to, old.node));
    }
    TRY(access_inode(move->mount, move->caller, to, W_OK | X_OK));
    if (strlen(move->name) > NODE_NAME_MAX)
        return -ENAMETOOLONG;
    return node_is_within(move->directory, move->source.node) ? -EINVAL : 0;
}

static int resolve_move(Renaming *move)
{
    Inode from;
    Inode to;
    TRY(mount_resolve_for_edit(move->mount, move->old_parent, move->old_name, &from));
    TRY(mount_resolve_for_edit(move->mount, move->parent, move->name, &to));
    if (from.route.doubled != to.route.doubled)
        return -EXDEV;
    move->directory = to.node;
    if (index_find(move->mount, &from, move->old_name, &move->source))
        return index_detach(move->mount, move->caller, &move->source, true);
    TRY(find_to_remove(move->mount, move->caller, &from, move->old_name, &move->source));
    return move->source.role == ROLE_NOTES
               ? mount_detach_notes(move->mount, move->caller, &move->source)
               : check_move(move, &to);
}

static int clear_destination(const Renaming *move)
{
    Engine *engine = move->mount->engine;
    Node *old = node_child(move->directory, move->name);
    if (!old)
        return 0;
    if (move->source.node->children) {
        TRY(check_removable(move->mount, old));
        edit_remove_directory(engine, move->writer, old);
    } else if (old->object) {
        edit_drop_counts(engine, move->writer, old, EVENT_REPLACE, 0);
        engine_apply(engine, (Change){.op = OP_REMOVE, .node = old->id});
    } else if (old->children) {
        return -EISDIR;
    } else {
        remove_ordinary(move->mount, old);
    }
    return 0;
}

// The node keeps its id through any change of kind, since the kernel moves the inode to the new
// name.
static int move_as(const Renaming *move, NodeKind kind)
{
    TRY(clear_destination(move));
    return engine_try(move->mount->engine, (Change){.op = OP_MOVE,
                                                    .node = move->source.node->id,
                                                    .parent = move->directory->id,
                                                    .name = move->name,
                                                    .kind = kind});
}

// As rsync does it: write under another name, then rename.
static int move_file_onto_object(Renaming *move)
{
    Engine *engine = move->mount->engine;
    const Node *file = move->source.node;
    const int64_t mtime = file->mtime;
    g_autofree char *path = node_child_path(move->directory, move->name);
    g_autoptr(GBytes) image = NULL;
    TRY(content_read_all(file->content, engine_state(engine)->blobs, IMAGE_SIZE_MAX, &image));
    TRY(engine_reserve(engine, g_bytes_get_size(image)));
    const ParseError unknown = format_check_version(span_of_bytes(image));
    if (unknown.kind) {
        intake_leave_out(engine, move->writer, path, unknown.word);
        return move_as(move, NODE_FILE);
    }
    const NodeId id = file->id;
    const uint64_t changed = file->changed;
    g_auto(Counts) counts = {0};
    TRY(intake_admit_file(engine, move->writer, path, span_of_bytes(image), &counts));
    TRY(resolve_move(move)); // That may have waited.
    file = move->source.node;
    g_autofree char *path_now = node_child_path(move->directory, move->name);
    if (file->id != id || file->changed != changed || !g_str_equal(path, path_now))
        return -ESTALE;
    TRY(move_as(move, NODE_OBJECT));
    TRY(intake_fill(engine, move->writer, path, &counts));
    edit_set_attributes(engine, file, file->mode, file->uid, file->gid, mtime);
    notes_adopt(engine, file->id, move->writer);
    return 0;
}

static int move_object(const Renaming *move)
{
    Engine *engine = move->mount->engine;
    Node *node = move->source.node;
    g_autoptr(GBytes) counts = NULL;
    TRY(mount_content(move->mount, &move->source, true, &counts));
    TRY(engine_reserve(engine, g_bytes_get_size(counts)));
    const bool stays_object = name_is_object(move->name);
    if (stays_object && format_of_name(move->name) != format_of_name(node->name))
        return -EINVAL;
    if (!stays_object)
        // An ordinary file cannot keep the labels and builds.
        snapshot_before_destroying(engine, node, EVENT_RESET);

    const NodeId old_directory = node->parent->id;
    g_autofree char *old_name = g_strdup(node->name);
    const NotesId *shown = inode_notes(&move->source);
    const NotesId notes = shown ? *shown : (NotesId){0};
    TRY(move_as(move, stays_object ? NODE_OBJECT : NODE_FILE));
    if (!stays_object)
        TRY(edit_fill_file(engine, node, span_of_bytes(counts)));
    if (!notes.size)
        return 0;
    // Moving x.gcda leaves x.gcno where it is.
    Node *left = NULL;
    TRY(edit_make(engine, move->writer, tree_node(engine_tree(engine), old_directory), old_name,
                  NODE_OBJECT, node->mode, NULL, &left));
    notes_unlink(engine, left, &notes);
    return 0;
}

int mount_rename(Mount *mount, const Caller *caller, Ino parent, const char *name, Ino new_parent,
                 const char *new_name, bool may_replace)
{
    g_autoptr(Process) process = caller_process(mount, caller);
    mount_refresh_entry(mount, parent, name);
    mount_refresh_entry(mount, new_parent, new_name);
    Renaming move = {mount,      caller, &process->writer, parent,
                     new_parent, name,   new_name,         may_replace};
    TRY(resolve_move(&move));
    const Node *node = move.source.node;
    if (node == node_child(move.directory, new_name))
        return 0;
    if (node->object)
        return move_object(&move);
    return node->content && name_is_object(new_name) ? move_file_onto_object(&move)
                                                     : move_as(&move, node->kind);
}
