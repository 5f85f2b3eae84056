// From the plain directory into the store.
#include "fs/mirror/mirror_private.h"

#include "fs/base/log.h"
#include "fs/engine/edit.h"

#include "fs/engine/notes/notes_move.h"
#include "merge/base/names.h"
#include "merge/formats/modules.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>

typedef struct ReadPass ReadPass;
typedef int FileVisitor(ReadPass *pass, int parent, const DirectoryEntry *entry, const char *path);

struct ReadPass {
    const Home *home;
    GHashTable *facts; // only where there is no mirror
    MirrorScope scope;
    FileVisitor *visit;
    Mirror *mirror;
    bool (*is_wanted)(const char *name); // NULL if any file may matter
    MirrorNews news;
    GPtrArray *module_files, *indexes; // the paths that wait until all objects are taken in
    View *unfinished; // what an interrupted write-out was writing, and may not have recorded
};

// A gcdafs mount has its own engine, and to write a file there would be to dump it.
static bool is_other_mount(int directory)
{
    struct statfs filesystem;
    return faccessat(directory, STORE_NAME, F_OK, AT_SYMLINK_NOFOLLOW) == 0 &&
           fstatfs(directory, &filesystem) == 0 && filesystem.f_type == FUSE_SUPER_MAGIC;
}

static int read_below(ReadPass *pass, int directory, const char *prefix)
{
    g_autoptr(GPtrArray) entries = NULL;
    const int listed = list_directory_filtered(directory, pass->is_wanted, &entries);
    if ((listed == -EACCES || listed == -ENOENT) && *prefix && pass->scope == MIRROR_COUNTS)
        return 0;
    if (listed < 0)
        return fail(-listed, "cannot list %s/%s: %s", pass->home->path, prefix, strerror(-listed));
    FOR_EACH (const DirectoryEntry, entry, entries) {
        if ((g_str_equal(entry->name, STORE_NAME) && (!*prefix || pass->scope == MIRROR_COUNTS)) ||
            (!*prefix && g_str_equal(entry->name, "lost+found")))
            continue;
        if (g_str_equal(entry->name, TEMPORARY_NAME))
            continue;
        g_autofree char *path = g_strconcat(prefix, entry->name, NULL);
        TRY(pass->visit(pass, directory, entry, path));
        auto_fd below = entry->type == DT_DIR
                            ? openat(directory, entry->name, O_PATH | O_NOFOLLOW | O_CLOEXEC)
                            : -1;
        if (below < 0 || (pass->scope == MIRROR_COUNTS && is_other_mount(below)))
            continue;
        g_autofree char *below_prefix = g_strconcat(path, "/", NULL);
        TRY(read_below(pass, below, below_prefix));
    }
    return 0;
}

static bool is_profile_file(const DirectoryEntry *entry)
{
    return entry->type == DT_REG && name_is_of_any_profile(entry->name);
}

static int refuse_foreign(ReadPass *pass, int parent, const DirectoryEntry *entry, const char *path)
{
    (void)parent;
    const bool ours = (written_in_facts(pass->facts, path).kind == WRITTEN_FILE ||
                       (pass->unfinished && tree_find(pass->unfinished->tree, path))) &&
                      (entry->type == DT_REG || entry->type == DT_LNK);
    if (!name_is_reserved(path) && (entry->type == DT_DIR || ours || is_profile_file(entry)))
        return 0;
    const char *directory = pass->home->path;
    return fail(ENOTEMPTY,
                "%s holds %s, which is not a profile file, and the mount would hide it; "
                "move it, mount an empty directory, or use 'gcdafs run %s -- COMMAND'",
                directory, path, shell_word(directory).text);
}

int mirror_check_mountable(const Home *home)
{
    g_autoptr(GHashTable) facts = facts_new();
    g_autoptr(Store) store = NULL;
    if (home->store >= 0 && store_exists(home)) {
        TRY(store_open(home, STORE_READ, &store));
        TRY(store_load_facts(store, facts));
    }
    g_autoptr(View) unfinished = NULL;
    if (g_hash_table_contains(facts, FACT_WRITING))
        TRY(store_load_view(store, LIVE_GENERATION, NULL, LABELS_MAX, &unfinished));
    ReadPass pass = {.home = home,
                     .facts = facts,
                     .scope = MIRROR_ALL,
                     .visit = refuse_foreign,
                     .unfinished = unfinished};
    return read_below(&pass, home->directory, "");
}

static int copy_file_in(Engine *engine, int parent, const char *name, NodeId id)
{
    auto_fd fd = openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    g_autofree uint8_t *piece = g_malloc(MIB);
    TRY(engine_try(engine, (Change){.op = OP_RESIZE, .node = id}));
    for (uint64_t offset = 0;;) {
        const ssize_t got = read(fd, piece, MIB);
        if (got <= 0)
            return got < 0 ? -errno : 0;
        TRY(engine_reserve(engine, MIB));
        TRY(engine_try(
            engine,
            (Change){.op = OP_WRITE, .node = id, .offset = offset, .data = {piece, (size_t)got}}));
        offset += (size_t)got;
        TRY(engine_flush(engine));
        engine_throttle(engine);
    }
}

static int take_ordinary(Mirror *mirror, int parent, const char *path, const struct stat *status)
{
    Engine *engine = mirror->engine;
    const char *name = last_component(path);
    const Writer owner = {.uid = status->st_uid, .gid = status->st_gid};
    Node *node = tree_find(engine_tree(engine), path);
    TRY(engine_reserve(engine, 0));
    if (node && !node->children && !node->object)
        engine_apply(engine, (Change){.op = OP_REMOVE, .node = node->id});
    if (S_ISLNK(status->st_mode)) {
        char target[PATH_MAX] = {0};
        g_autofree char *above = g_strndup(path, (size_t)MAX(0, name - path - 1));
        if (readlinkat(parent, name, target, sizeof target - 1) < 0)
            return -errno;
        TRY(edit_node_at(engine, &owner, above, NODE_DIRECTORY, &node));
        TRY(edit_make(engine, &owner, node, name, NODE_SYMLINK, 0777, target, &node));
    } else {
        TRY(edit_node_at(engine, &owner, path, NODE_FILE, &node));
        TRY(copy_file_in(engine, parent, name, node->id));
    }
    node = tree_find(engine_tree(engine), path);
    if (!node)
        return -ENOENT;
    edit_set_attributes(engine, node, status->st_mode, owner.uid, owner.gid,
                        time_of(status->st_mtim));
    written_set(mirror->files, path,
                (Written){WRITTEN_FILE, written_signature(WRITTEN_FILE, status), node->changed});
    return 0;
}

static int take_directory(Mirror *mirror, const char *path, const struct stat *status)
{
    Engine *engine = mirror->engine;
    TRY(engine_reserve(engine, 0));
    Node *node = NULL;
    TRY(edit_node_at(engine, engine_self(engine), path, NODE_DIRECTORY, &node));
    edit_set_attributes(engine, node, status->st_mode, status->st_uid, status->st_gid, node->mtime);
    written_set(mirror->files, path, (Written){.kind = WRITTEN_DIRECTORY});
    return 0;
}

// A copy of the directory has our notes under new signatures.
static int take_changed_notes(ReadPass *pass, int parent, const char *path,
                              const struct stat *status, Written written)
{
    g_autoptr(GBytes) bytes = NULL;
    TRY(read_file_at(parent, last_component(path), IMAGE_SIZE_MAX, &bytes));
    written.signature = file_signature(status);
    const bool same = fingerprint_of(span_of_bytes(bytes)) == written.version;
    written_set(pass->mirror->files, path, same ? written : (Written){0});
    return same || pass->scope == MIRROR_COUNTS ? 0
                                                : take_ordinary(pass->mirror, parent, path, status);
}

// A mount shows a file of an unknown version as an ordinary one.
static int show_if_unknown(ReadPass *pass, int parent, const char *path, const struct stat *status)
{
    Engine *engine = pass->mirror->engine;
    if (pass->scope != MIRROR_ALL || written_get(pass->mirror->files, path).kind != WRITTEN_UNKNOWN)
        return 0;
    Node *node = tree_find(engine_tree(engine), path);
    TRY(engine_reserve(engine, 0));
    if (node && node->object) {
        edit_drop_counts(engine, engine_self(engine), node, EVENT_REPLACE, 0);
        engine_apply(engine, (Change){.op = OP_REMOVE, .node = node->id});
    }
    return take_ordinary(pass->mirror, parent, path, status);
}

static bool may_matter_to_counts(const char *name)
{
    return name_is_updated_in_place(name) || name_is_of_modules(name) ||
           g_str_equal(name, INDEX_NAME);
}

// Returns whether the file is one for take_module_files.
static bool put_off(ReadPass *pass, int parent, const DirectoryEntry *entry, const char *path,
                    Written written)
{
    const bool is_index = g_str_equal(entry->name, INDEX_NAME);
    if (entry->type != DT_REG || written.kind == WRITTEN_FILE ||
        !(is_index || (name_is_of_modules(path) && !name_is_object(path))))
        return false;
    struct stat status;
    written_meet(pass->mirror->files, path);
    const bool is_known = written.kind && fstatat(parent, entry->name, &status, 0) == 0 &&
                          file_signature(&status) == written.signature;
    if (!is_known || pass->scope == MIRROR_ALL)
        g_ptr_array_add(is_index ? pass->indexes : pass->module_files, g_strdup(path));
    return true;
}

// A mount shows what is left as ordinary files.
static int show_remaining(Mirror *mirror, const GPtrArray *paths)
{
    FOR_EACH (const char, path, paths) {
        const WrittenKind kind = written_get(mirror->files, path).kind;
        auto_fd parent = open_parent(engine_home(mirror->engine)->directory, path, false);
        struct stat status;
        if (kind != WRITTEN_INDEX && kind != WRITTEN_FOLDED &&
            fstatat(parent, last_component(path), &status, AT_SYMLINK_NOFOLLOW) == 0)
            TRY(take_ordinary(mirror, parent, path, &status));
    }
    return 0;
}

static int take_module_files(const ReadPass *pass)
{
    FOR_EACH (const char, path, pass->indexes)
        mirror_recognise_index(pass->mirror, path);
    if (!pass->mirror->only_looks && pass->module_files->len)
        TRY(mirror_fold_files(pass->mirror, pass->module_files, pass->scope));
    if (pass->scope != MIRROR_ALL)
        return 0;
    TRY(show_remaining(pass->mirror, pass->indexes));
    return show_remaining(pass->mirror, pass->module_files);
}

static int take_file(ReadPass *pass, int parent, const DirectoryEntry *entry, const char *path)
{
    Engine *engine = pass->mirror->engine;
    const Written written = written_get(pass->mirror->files, path);
    if (put_off(pass, parent, entry, path, written))
        return 0;
    // In a build tree, a gmon.out that we did not write is not ours to touch.
    const bool mergeable = written.kind || pass->scope == MIRROR_ALL
                               ? name_is_object(path)
                               : name_is_updated_in_place(path) || name_is_module_object(path);
    const bool counts = entry->type == DT_REG && mergeable;
    if (!counts && !written.kind && pass->scope == MIRROR_COUNTS)
        return 0;
    struct stat status;
    if (fstatat(parent, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -errno;
    if (!counts)
        written_meet(pass->mirror->files, path);
    if (S_ISDIR(status.st_mode))
        return written.kind ? 0 : take_directory(pass->mirror, path, &status);

    const Node *node = tree_find(engine_tree(engine), path);
    if (written_is_as_left(written, &status) && !(node && node->damaged)) {
        written_meet(pass->mirror->files, path);
        return show_if_unknown(pass, parent, path, &status);
    }
    if (counts) {
        auto_fd fd = mirror_open_locked(engine, path, O_RDONLY);
        if (fd != -ENOENT)
            written_meet(pass->mirror->files, path);
        TRY(fd < 0 ? fd : mirror_take_counts(pass->mirror, path, fd, &pass->news));
        return show_if_unknown(pass, parent, path, &status);
    }
    if (written.kind == WRITTEN_NOTES && S_ISREG(status.st_mode))
        return take_changed_notes(pass, parent, path, &status, written);
    const bool ordinary = S_ISREG(status.st_mode) || S_ISLNK(status.st_mode);
    return ordinary && !(node && node->object) ? take_ordinary(pass->mirror, parent, path, &status)
                                               : 0;
}

static int take_file_or_say(ReadPass *pass, int parent, const DirectoryEntry *entry,
                            const char *path)
{
    int status = take_file(pass, parent, entry, path);
    const bool could_not_look = status == -EBUSY || status == -EACCES;
    if (status < 0 && status != -ENOENT)
        say("cannot take in %s/%s: %s", pass->home->path, path,
            status == -EBUSY ? "a program holds it locked" : strerror(-status));
    // A mount would hide the file, and later overwrite it.
    if (status == 0 || status == -ENOENT || (could_not_look && pass->scope == MIRROR_COUNTS))
        status = engine_flush(pass->mirror->engine);
    engine_throttle(pass->mirror->engine);
    return status;
}

// "Could not look" is not "gone".
static bool is_gone(const Engine *engine, const char *path, WrittenKind kind)
{
    struct stat status;
    auto_fd parent = open_parent(engine_home(engine)->directory, path, false);
    if (parent < 0)
        return parent == -ENOENT || parent == -ENOTDIR || parent == -ELOOP;
    if (fstatat(parent, last_component(path), &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT;
    return kind == WRITTEN_COUNTS && !S_ISREG(status.st_mode);
}

static void take_removal(Mirror *mirror, const char *path, Written written)
{
    Engine *engine = mirror->engine;
    g_autofree char *counts = written.kind == WRITTEN_NOTES ? name_of_counts(path) : NULL;
    Node *node = tree_find(engine_tree(engine), counts ? counts : path);
    written_set(mirror->files, path, (Written){0});
    if (g_str_equal(last_component(path), INDEX_NAME)) // Ours may be due there.
        engine_set_fact_number(engine, FACT_WRITTEN_AT, 0);
    if (!node)
        return;
    if (written.kind == WRITTEN_COUNTS && node->object) {
        edit_reset(engine, engine_self(engine), node,
                   mirror->names_made_at_once ? 0 : KEEP_UNWRITTEN);
    } else if (counts && node->object && !node_has_builds(node)) {
        edit_remove_notes(engine, node);
    } else if (counts) {
        engine_set_fact_number(engine, FACT_WRITTEN_AT, 0);
    } else if (node->children ? g_hash_table_size(node->children) == 0
                              : written.kind == WRITTEN_FILE && written.version == node->changed) {
        engine_apply(engine, (Change){.op = OP_REMOVE, .node = node->id});
    }
}

int mirror_take_missing_counts(Mirror *mirror, const char *path)
{
    const Written written = written_get(mirror->files, path);
    if (written.kind) {
        TRY(engine_reserve(mirror->engine, 0));
        take_removal(mirror, path, written);
    }
    return 0;
}

int mirror_read_one(Mirror *mirror, const char *path)
{
    Engine *engine = mirror->engine;
    if (is_gone(engine, path, WRITTEN_COUNTS)) {
        TRY(mirror_take_missing_counts(mirror, path));
        return -ENOENT;
    }
    MirrorNews news = {0};
    auto_fd fd = mirror_open_locked(engine, path, O_RDONLY);
    const int status = fd < 0 ? -EAGAIN : mirror_take_counts(mirror, path, fd, &news);
    mirror_report(engine, &news);
    return status;
}

static int take_removals(ReadPass *pass)
{
    Engine *engine = pass->mirror->engine;
    g_autoptr(GPtrArray) paths = written_paths_not_met(pass->mirror->files);
    g_ptr_array_sort(paths, by_text);
    uint64_t resets = 0;
    // Counts first: their snapshot then has everything, and notes left alone can go after them.
    for (int counts = 1; counts >= 0; counts--) {
        for (guint i = paths->len; i-- > 0;) {
            const Written written = written_get(pass->mirror->files, paths->pdata[i]);
            if (!written.kind || (written.kind == WRITTEN_COUNTS) != counts ||
                !is_gone(engine, paths->pdata[i], written.kind))
                continue;
            TRY(engine_reserve(engine, 0));
            take_removal(pass->mirror, paths->pdata[i], written);
            resets += written.kind == WRITTEN_COUNTS;
        }
    }
    // Under `run` the command itself has deleted them, so the user need not be told.
    if (resets && !pass->mirror->names_made_at_once)
        say("%" PRIu64 " .gcda file%s deleted from %s, which resets the counts; 'gcdafs restore %s "
            "--undo' brings them back",
            resets, resets == 1 ? " was" : "s were", pass->home->path,
            shell_word(pass->home->path).text);
    return 0;
}

// A store that moves to a new directory takes its files along; it does not find them deleted.
static void follow_store(Mirror *mirror)
{
    Engine *engine = mirror->engine;
    const Span path = span_of_text(engine_home(engine)->path);
    const Span last = state_fact(engine_state(engine), FACT_DIRECTORY);
    if (engine_home(engine)->newly_linked &&
        (last.size != path.size || memcmp(last.data, path.data, path.size) != 0)) {
        g_autoptr(GPtrArray) paths = written_paths(mirror->files, NULL, NULL);
        FOR_EACH (const char, written, paths)
            if (written_get(mirror->files, written).kind != WRITTEN_COUNTS ||
                is_gone(engine, written, WRITTEN_COUNTS))
                written_set(mirror->files, written, (Written){0});
    }
    g_autofree char *old_path = last.size ? g_strndup((const char *)last.data, last.size) : NULL;
    if (old_path && !g_str_equal(old_path, engine_home(engine)->path))
        notes_follow_directory(engine, old_path);
    engine_set_fact(engine, FACT_DIRECTORY, path);
}

int mirror_read_directory(Mirror *mirror, MirrorScope scope)
{
    Engine *engine = mirror->engine;
    follow_store(mirror);
    const int repaired = mirror->writing_mark == MARK_NONE ? mirror_repair(mirror) : 0;
    if (repaired < 0)
        return fail(-repaired, "cannot read %s: %s", engine_home(engine)->path,
                    strerror(-repaired));
    struct stat top;
    const Node *root = engine_tree(engine)->root;
    if (fstat(engine_home(engine)->directory, &top) == 0)
        edit_set_attributes(engine, root, top.st_mode, top.st_uid, top.st_gid, root->mtime);
    g_autoptr(GPtrArray) module_files = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) indexes = g_ptr_array_new_with_free_func(g_free);
    ReadPass pass = {engine_home(engine), NULL,   scope,
                     take_file_or_say,    mirror, .module_files = module_files,
                     .indexes = indexes};
    written_begin_pass(mirror->files);
    if (scope == MIRROR_COUNTS && !written_has_other_files(mirror->files))
        pass.is_wanted = may_matter_to_counts;
    TRY(read_below(&pass, engine_home(engine)->directory, ""));
    mirror_report(engine, &pass.news);
    TRY(take_removals(&pass));
    return take_module_files(&pass);
}
