// From the live view to the plain directory.
#include "fs/mirror/mirror_private.h"

#include "fs/base/log.h"
#include "fs/tree/view_index.h"
#include "merge/base/names.h"

#include <stdio.h>

typedef struct {
    Mirror *mirror;
    MirrorScope scope;
    bool dry; // stop at the first file that would be written, with -EAGAIN
    MirrorNews news;
    int error;
    GHashTable *indexed; // the path of each directory that has modules in or below it
} WritePass;

void mirror_give_to_owner(int fd, const Node *node)
{
    // Only root can give a file away. Any other daemon keeps its files.
    if (geteuid() == 0 && fchown(fd, node->uid, node->gid) < 0)
        return;
    fchmod(fd, node->mode & (node->children ? ALLPERMS : ACCESSPERMS));
}

GBytes *mirror_render(Engine *engine, const Node *node)
{
    const Choice choice = view_choose(engine_state(engine)->live, node, NO_LABEL);
    return choice_has_counts(&choice) ? choice_render_for_runtime(&choice) : NULL;
}

GBytes *mirror_render_for_reader(Engine *engine, const Node *node)
{
    if (node->damaged || !node_has_builds(node))
        return NULL;
    Choice choice = view_choose(engine_state(engine)->live, node, NO_LABEL);
    if (choice.build) // with every weight 0, this gives zeros
        return choice_render_for_runtime(&choice);
    const Build *last = NULL;
    FOR_EACH (const Build, build, node->object->builds)
        if (!build_only_marks_labels(build) && (!last || build->last_dump > last->last_dump))
            last = build;
    choice = policy_choose_build(&choice.viewpoint, node->object, last);
    return choice_render_for_runtime(&choice);
}

const NotesId *mirror_notes(const Engine *engine, const Node *node)
{
    // In a build tree the notes are the compiler's.
    if (node->notes.path && path_below(node->notes.path, engine_home(engine)->path))
        return NULL;
    const Choice choice = view_choose_unbalanced(engine_state(engine)->live, node, NO_LABEL);
    return view_notes(node, &choice);
}

static int record(Mirror *mirror, const char *path, int fd, WrittenKind kind, uint64_t version)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    written_set(mirror->files, path, (Written){kind, written_signature(kind, &status), version});
    return 0;
}

static int mirror_counts(WritePass *pass, const Node *node, const char *path)
{
    Engine *engine = pass->mirror->engine;
    const bool has_unwritten = object_has_unwritten(node->object);
    if (pass->dry && has_unwritten)
        return -EAGAIN;
    const Written written = written_get(pass->mirror->files, path);
    const bool stays = node->damaged || (written.kind == WRITTEN_COUNTS && written.base_size &&
                                         mirror_is_settled(engine, node));
    g_autoptr(GBytes) bytes = stays ? NULL : mirror_render(engine, node);
    if (bytes || stays)
        written_meet(pass->mirror->files, path);
    if (!bytes || (!has_unwritten && written.version == fingerprint_of(span_of_bytes(bytes)))) {
        if (!pass->dry)
            mirror_mark_written(engine, node);
        return 0;
    }
    if (pass->dry)
        return -EAGAIN;
    return mirror_put_counts(pass->mirror, path, g_steal_pointer(&bytes),
                             pass->scope == MIRROR_ALL ? PUT_AS_MOUNTED : PUT_TO_REST, &pass->news);
}

static int fill(Engine *engine, int fd, const Node *node, const NotesId *notes)
{
    if (notes) {
        g_autoptr(GBytes) bytes = NULL;
        TRY(blobs_read(engine_state(engine)->blobs, &notes->file, &bytes));
        return write_all(fd, span_of_bytes(bytes), 0);
    }
    g_autofree uint8_t *piece = g_malloc(MIB);
    const uint64_t size = content_size(node->content);
    for (uint64_t offset = 0; offset < size; offset += MIB) {
        const size_t length = MIN(MIB, size - offset);
        TRY(content_read(node->content, engine_state(engine)->blobs, offset, length, piece));
        if (piece[0] || memcmp(piece, piece + 1, length - 1) != 0) // zeros stay a hole
            TRY(write_all(fd, (Span){piece, length}, (off_t)offset));
    }
    return ftruncate(fd, (off_t)size) < 0 ? -errno : 0;
}

// Returns a descriptor of it, or -errno.
static int make_temporary(Engine *engine, int where, const Node *node, const NotesId *notes)
{
    if (node->target && symlinkat(node->target, where, TEMPORARY_NAME) < 0)
        return -errno;
    const int flags = node->target ? O_PATH | O_NOFOLLOW : O_WRONLY | O_CREAT | O_EXCL;
    auto_fd fd = openat(where, TEMPORARY_NAME, flags | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    if (!node->target) {
        TRY(fill(engine, fd, node, notes));
        mirror_give_to_owner(fd, node);
    }
    const struct timespec time = timespec_of(notes ? notes->compiled : node->mtime);
    utimensat(where, TEMPORARY_NAME, (const struct timespec[]){time, time}, AT_SYMLINK_NOFOLLOW);
    return steal_fd(&fd);
}

// Makes the file in the store, so that an interruption leaves nothing in DIR; where the store is on
// another disk, beside its place. Returns a descriptor of it, or -errno.
static int place_file(Engine *engine, int where, int parent, const char *name, const Node *node,
                      const NotesId *notes)
{
    auto_fd fd = make_temporary(engine, where, node, notes);
    if (fd == -EEXIST && unlinkat(where, TEMPORARY_NAME, 0) == 0)
        fd = make_temporary(engine, where, node, notes);
    const int status = fd < 0 ? fd : renameat(where, TEMPORARY_NAME, parent, name) < 0 ? -errno : 0;
    if (status < 0)
        unlinkat(where, TEMPORARY_NAME, 0);
    return status < 0 ? status : steal_fd(&fd);
}

// An ordinary file or symlink, or with `notes` the notes of an object.
static int mirror_file(WritePass *pass, const Node *node, const char *path, const NotesId *notes)
{
    Engine *engine = pass->mirror->engine;
    const Home *home = engine_home(engine);
    const Written wanted = {notes ? WRITTEN_NOTES : WRITTEN_FILE, 0,
                            notes ? digest_fingerprint(&notes->file) : node->changed};
    const Written written = written_get(pass->mirror->files, path);
    written_meet(pass->mirror->files, path);
    if ((written.kind == wanted.kind && written.version == wanted.version) ||
        (!notes && node->damaged))
        return 0;
    // A file that is not ours is never overwritten.
    if (!written.kind && faccessat(home->directory, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    if (pass->dry)
        return -EAGAIN;

    const char *name = last_component(path);
    auto_fd parent = open_parent(home->directory, path, true);
    TRY(parent);
    auto_fd fd = place_file(engine, home->store, parent, name, node, notes);
    if (fd == -EXDEV)
        fd = place_file(engine, parent, parent, name, node, notes);
    return fd < 0 ? fd : record(pass->mirror, path, fd, wanted.kind, wanted.version);
}

static int mirror_directory(WritePass *pass, const Node *node, const char *path)
{
    Engine *engine = pass->mirror->engine;
    written_meet(pass->mirror->files, path);
    if (pass->scope != MIRROR_ALL || pass->dry)
        return 0;
    auto_fd parent = open_parent(engine_home(engine)->directory, path, true);
    TRY(parent);
    if (mkdirat(parent, node->name, 0700) < 0 && errno != EEXIST)
        return -errno;
    auto_fd fd = openat(parent, node->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    // The owner must be able to write the directory, since its entries come next.
    Node writable = *node;
    writable.mode |= S_IRWXU;
    mirror_give_to_owner(fd, &writable);
    written_set(pass->mirror->files, path, (Written){.kind = WRITTEN_DIRECTORY});
    return 0;
}

static int report(WritePass *pass, const char *path, int status)
{
    const char *directory = engine_home(pass->mirror->engine)->path;
    if (status == -ENAMETOOLONG)
        say("%s is too long a name for the disk; it stays in the store and shows when %s is "
            "mounted",
            path, directory);
    else if (status < 0 && status != -EAGAIN)
        pass->error = fail(-status, "cannot write %s/%s: %s; the store has it", directory, path,
                           status == -EBUSY ? "a program holds it locked" : strerror(-status));
    return status == -EAGAIN ? status : 0;
}

static int mirror_notes_of(WritePass *pass, const char *path)
{
    const Node *node = tree_find(engine_tree(pass->mirror->engine), path);
    const NotesId *notes = node && node->object ? mirror_notes(pass->mirror->engine, node) : NULL;
    if (!notes)
        return 0;
    g_autofree char *notes_path = name_of_notes(path);
    const int status = mirror_file(pass, node, notes_path, notes);
    // Someone has put a file or a symlink in the place of its directory, and it is only a copy.
    return report(pass, notes_path, status == -ENOTDIR || status == -ELOOP ? 0 : status);
}

static int mirror_node(WritePass *pass, const Node *node)
{
    g_autofree char *path = node_path(node);
    if (node_may_be_indexed(node))
        for (const Node *at = node->parent; at && g_hash_table_add(pass->indexed, node_path(at));)
            at = at->parent;
    if (node->children)
        return report(pass, path, mirror_directory(pass, node, path));
    if (!node->object)
        return report(pass, path, mirror_file(pass, node, path, NULL));
    TRY(report(pass, path, mirror_counts(pass, node, path)));

    return mirror_notes_of(pass, path);
}

static int remove_written(WritePass *pass, const char *path, Written written)
{
    Engine *engine = pass->mirror->engine;
    if (written.kind == WRITTEN_COUNTS)
        return mirror_remove_counts(pass->mirror, path, &pass->news);
    const char *name = last_component(path);
    auto_fd parent = open_parent(engine_home(engine)->directory, path, false);
    struct stat status;
    if (parent >= 0 && fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        if (written.kind == WRITTEN_DIRECTORY)
            unlinkat(parent, name, AT_REMOVEDIR); // unless someone has put files in it
        else if (written_signature(written.kind, &status) == written.signature &&
                 unlinkat(parent, name, 0) < 0)
            return -errno;
    }
    return 0;
}

// Whether the view now has another kind of entry there.
static bool is_of_other_kind(const char *path, WrittenKind kind, const void *tree)
{
    const Node *node = tree_find(tree, path);
    return node ? (kind == WRITTEN_DIRECTORY) != (node->children != NULL)
                : kind != WRITTEN_NOTES && kind != WRITTEN_INDEX;
}

// Takes `stale`.
static int remove_stale(WritePass *pass, GPtrArray *stale)
{
    Engine *engine = pass->mirror->engine;
    g_autoptr(GPtrArray) paths = stale;
    g_ptr_array_sort(paths, by_text); // so that a directory goes after its entries
    g_autoptr(GPtrArray) removed = g_ptr_array_new();
    for (guint i = paths->len; i-- > 0;) {
        const char *path = paths->pdata[i];
        const Written written = written_get(pass->mirror->files, path);
        if (written.kind == WRITTEN_UNREADABLE || written.kind == WRITTEN_UNKNOWN ||
            written.kind == WRITTEN_FOLDED)
            continue;
        const int status = pass->dry ? -EAGAIN : remove_written(pass, path, written);
        if (status == -ESTALE) // it has changed just now, and is taken in
            continue;
        TRY(report(pass, path, status));
        if (status == 0)
            g_ptr_array_add(removed, (char *)path);
    }
    // Unless the removals are synced, a power loss could bring the files back as someone else's.
    if (removed->len && pass->scope == MIRROR_ALL && syncfs(engine_home(engine)->directory) < 0)
        return -errno;
    FOR_EACH (const char, path, removed)
        written_set(pass->mirror->files, path, (Written){0});
    return 0;
}

// All but the root, each directory before its entries.
static GArray *list_nodes(const Engine *engine)
{
    g_autoptr(GPtrArray) nodes = tree_walk(engine_tree(engine)->root);
    GArray *ids = g_array_sized_new(FALSE, FALSE, sizeof(NodeId), nodes->len);
    FOR_EACH (const Node, node, nodes)
        if (node->parent)
            g_array_append_val(ids, node->id);
    return ids;
}

// Lets others have the lock between two files. NULL if the node is gone by then.
static const Node *next_node(Engine *engine, NodeId id)
{
    engine_give_way(engine);
    return tree_node(engine_tree(engine), id);
}

static int mirror_indexes(WritePass *pass)
{
    g_auto(IndexCache) cache = {0};
    g_autoptr(GPtrArray) directories = g_ptr_array_new();
    FOR_EACH_VALUE (char, directory, pass->indexed)
        g_ptr_array_add(directories, directory);
    g_ptr_array_sort(directories, by_text);
    FOR_EACH (const char, directory, directories) {
        g_autofree char *path = g_build_filename(directory, INDEX_NAME, NULL);
        TRY(report(pass, path, mirror_put_index(pass->mirror, path, pass->dry, &cache)));
    }
    return 0;
}

static int run_pass(WritePass *pass)
{
    g_autoptr(GHashTable) indexed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    pass->indexed = indexed;
    WrittenFiles *files = pass->mirror->files;
    TRY(remove_stale(pass,
                     written_paths(files, is_of_other_kind, engine_tree(pass->mirror->engine))));
    written_begin_pass(files);
    g_autoptr(GArray) ids = list_nodes(pass->mirror->engine);
    for (guint i = 0; i < ids->len; i++) {
        const Node *node = next_node(pass->mirror->engine, g_array_index(ids, NodeId, i));
        if (node)
            TRY(mirror_node(pass, node));
    }
    TRY(mirror_indexes(pass));
    return remove_stale(pass, written_paths_not_met(files));
}

int mirror_write_directory(Mirror *mirror, MirrorScope scope)
{
    Engine *engine = mirror->engine;
    // What changes while this waits may be missed, and so leaves the directory behind.
    TRY(engine_flush(engine));
    const uint64_t last_change = engine_state(engine)->progress.last_change;
    // A mount goes by the saved tree to tell which ordinary files are ours.
    if (scope == MIRROR_ALL && mirror->writing_mark == MARK_IN_CHECKPOINT)
        mirror->writing_mark = MARK_JOURNALED;
    if (mirror->writing_mark == MARK_IN_CHECKPOINT ||
        run_pass(&(WritePass){.mirror = mirror, .scope = scope, .dry = true}) < 0)
        TRY(mirror_begin_writing(mirror));
    WritePass pass = {.mirror = mirror, .scope = scope};
    int status = run_pass(&pass);
    status = status < 0 ? status : engine_flush(engine);
    if (status < 0)
        return fail(-status, "cannot update %s: %s", engine_home(engine)->path, strerror(-status));
    mirror_report(engine, &pass.news);
    // Unless the files are synced, those that a power loss takes would pass for a reset.
    if (scope == MIRROR_ALL && state_fact_number(engine_state(engine), FACT_WRITING) &&
        syncfs(engine_home(engine)->directory) < 0)
        return fail_errno("cannot sync %s", engine_home(engine)->path);
    if (pass.error) {
        mirror_repair(mirror); // a file may be in place without its record
        return pass.error;
    }
    mirror_end_writing(mirror);
    engine_set_fact_number(engine, FACT_WRITTEN_AT, last_change);
    return 0;
}

int mirror_write_one(Mirror *mirror, const char *path)
{
    WritePass pass = {.mirror = mirror, .scope = MIRROR_COUNTS};
    TRY(mirror_begin_writing(mirror));
    const int status = mirror_put_counts(mirror, path, NULL, PUT_FOR_READER, &pass.news);
    TRY(report(&pass, path, status));
    TRY(mirror_notes_of(&pass, path));
    mirror_report(mirror->engine, &pass.news);
    return pass.error;
}

int mirror_write_all_notes(Mirror *mirror)
{
    WritePass pass = {.mirror = mirror, .scope = MIRROR_COUNTS};
    TRY(mirror_begin_writing(mirror));
    g_autoptr(GArray) ids = list_nodes(mirror->engine);
    for (guint i = 0; i < ids->len; i++) {
        const Node *node = next_node(mirror->engine, g_array_index(ids, NodeId, i));
        g_autofree char *path = node && node->object ? node_path(node) : NULL;
        TRY(path ? mirror_notes_of(&pass, path) : 0);
    }
    return pass.error;
}
