#include "fs/engine/notes/notes_scan.h"

#include "fs/base/log.h"
#include "fs/engine/edit.h"
#include "fs/engine/engine_private.h"
#include "fs/engine/notes/notes_naming.h"
#include "fs/engine/notes/notes_search.h"
#include "fs/engine/notes/shared_directory.h"
#include "fs/engine/retention.h"
#include "fs/engine/saver.h"
#include "merge/base/names.h"

#include <dirent.h>

enum { ENTRIES_MAX = 2000000 };

// A directory to search. The objects that ran there show how to name the others.
typedef struct {
    char *directory;
    GHashTable *namings; // by prefix
    User reader;
    GPtrArray *found;
} Root;

static void root_free(void *data)
{
    Root *root = data;
    g_free(root->directory);
    g_hash_table_unref(root->namings);
    g_ptr_array_unref(root->found);
    g_free(root);
}

// What the choice of directories needs of an object that ran. It outlasts the lock.
typedef struct {
    char *path, *notes, *scan_root;
    User reader;
} RanObject;

static void ran_object_free(void *data)
{
    RanObject *object = data;
    g_free(object->path);
    g_free(object->notes);
    g_free(object->scan_root);
    g_free(object);
}

static GPtrArray *list_ran_objects(const Engine *engine)
{
    GPtrArray *objects = g_ptr_array_new_with_free_func(ran_object_free);
    FOR_EACH_VALUE (const Node, node, engine_tree(engine)->nodes) {
        if (!node->notes.scan_root || !node->notes.path)
            continue;
        const RanObject object = {node_path(node), g_strdup(node->notes.path),
                                  g_strdup(node->notes.scan_root), notes_reader(node)};
        g_ptr_array_add(objects, g_memdup2(&object, sizeof object));
    }
    return objects;
}

static void offer_root(GHashTable *roots, const char *directory, const RanObject *object,
                       User reader)
{
    Root *root = g_hash_table_lookup(roots, directory);
    if (!root) {
        root = g_new(Root, 1);
        *root = (Root){g_strdup(directory),
                       g_hash_table_new_full(g_str_hash, g_str_equal, NULL, naming_free), reader,
                       g_ptr_array_new_with_free_func(g_free)};
        g_hash_table_insert(roots, root->directory, root);
    }
    if (!object || g_hash_table_size(root->namings) > PREFIXES_MAX)
        return;
    g_autoptr(Naming) naming = naming_of(object->path, object->notes);
    const Naming *known = g_hash_table_lookup(root->namings, naming->prefix);
    if (!known || naming->mangled > known->mangled) {
        char *prefix = naming->prefix;
        g_hash_table_replace(root->namings, prefix, g_steal_pointer(&naming));
    }
}

static GHashTable *path_set_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

// A directory that nobody named is searched only if it is a build's own. DIR itself was named.
static bool offer_unless_shared(GHashTable *roots, GHashTable *shared, const Home *home,
                                const char *directory, const RanObject *object)
{
    if (g_hash_table_contains(shared, directory))
        return false;
    if (!g_hash_table_contains(roots, directory) && !path_is_within(directory, home->path) &&
        directory_is_shared(home, object->reader, directory)) {
        g_hash_table_add(shared, g_strdup(directory));
        return false;
    }
    offer_root(roots, directory, object, object->reader);
    return true;
}

static void offer_roots_of(GHashTable *roots, GHashTable *shared, const Home *home,
                           const RanObject *object)
{
    const char *directory = object->scan_root;
    if (path_below(object->notes, home->path) && !path_is_within(directory, home->path))
        directory = home->path; // DIR is the build tree
    if (!offer_unless_shared(roots, shared, home, directory, object) ||
        !path_below(object->notes, directory)) {
        g_autofree char *own = g_path_get_dirname(object->notes);
        offer_unless_shared(roots, shared, home, own, object);
    }
}

static int by_directory(gconstpointer a, gconstpointer b)
{
    return strcmp((*(Root *const *)a)->directory, (*(Root *const *)b)->directory);
}

// Adds to `shared` the directories that it leaves out. Waits.
static GPtrArray *list_roots(Engine *engine, GHashTable *shared, bool with_home)
{
    g_autoptr(GHashTable) offered = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree char *chosen = g_strdup(settings_notes_directory(engine->state.live->settings));
    g_autoptr(GPtrArray) objects = list_ran_objects(engine);
    const User self = {engine->self.uid, engine->self.gid};
    if (chosen)
        offer_root(offered, chosen, NULL, self);
    else if (with_home)
        offer_root(offered, engine->home->path, NULL, self);
    engine_step_out_briefly(engine);
    FOR_EACH (const RanObject, object, objects) {
        if (!chosen)
            offer_roots_of(offered, shared, engine->home, object);
        else if (path_below(object->notes, chosen))
            offer_root(offered, chosen, object, self);
    }
    engine_step_in(engine);
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    FOR_EACH_VALUE (Root, root, offered)
        g_ptr_array_add(sorted, root);
    g_ptr_array_sort(sorted, by_directory);

    GPtrArray *roots = g_ptr_array_new_with_free_func(root_free);
    FOR_EACH (Root, root, sorted) {
        bool covered = false;
        FOR_EACH (const Root, kept, roots)
            covered |= path_below(root->directory, kept->directory) &&
                       !path_is_within(root->directory, engine->home->path) ==
                           !path_is_within(kept->directory, engine->home->path);
        if (covered)
            root_free(root);
        else
            g_ptr_array_add(roots, root);
    }
    return roots;
}

void notes_scan_roots(Engine *engine, GPtrArray *searched, GPtrArray *left_out)
{
    g_autoptr(GHashTable) shared = path_set_new();
    g_autoptr(GPtrArray) roots = list_roots(engine, shared, false);
    FOR_EACH (const Root, root, roots)
        g_ptr_array_add(searched, g_strdup(root->directory));
    FOR_EACH_VALUE (const char, directory, shared)
        g_ptr_array_add(left_out, g_strdup(directory));
    g_ptr_array_sort(left_out, by_text);
}

static void search_directory(const Home *home, int directory, const char *path, Root *root,
                             int *budget)
{
    g_autoptr(GPtrArray) entries = NULL;
    if (*budget <= 0 || list_directory_filtered(directory, name_is_notes, &entries) < 0)
        return;
    *budget -= (int)entries->len;
    FOR_EACH (const DirectoryEntry, entry, entries) {
        if (entry->type == DT_REG && name_is_notes(entry->name))
            g_ptr_array_add(root->found, g_build_filename(path, entry->name, NULL));
        if (entry->type != DT_DIR || g_str_equal(entry->name, ".git") ||
            g_str_equal(entry->name, STORE_NAME) ||
            outside_is_our_mount(home, directory, entry->name))
            continue;
        auto_fd below = openat(directory, entry->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        // The notes in a profile directory are copies.
        if (faccessat(below, STORE_NAME, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
            continue;
        g_autofree char *below_path = g_build_filename(path, entry->name, NULL);
        search_directory(home, below, below_path, root, budget);
    }
}

static void search_root(const Home *home, Root *root)
{
    g_autofree char *resolved = NULL;
    auto_fd directory = outside_open_directory(home, root->reader, root->directory, &resolved);
    if (directory < 0)
        return;
    int budget = ENTRIES_MAX;
    search_directory(home, directory, resolved, root, &budget);
    if (budget <= 0)
        say("stopped looking for notes under %s after %d entries; name the build directory with "
            "'gcdafs set %s notes=BUILDDIR'",
            resolved, ENTRIES_MAX, shell_word(home->path).text);
}

static bool is_unknown(const Engine *engine, const char *path, const char *notes)
{
    g_autofree char *own_copy = name_of_notes(path);
    const Node *node = tree_find(engine_tree(engine), path);
    return (!node || (node->object && !node->notes.path && !node_has_builds(node))) &&
           !(path_below(notes, engine->home->path) && state_has_written(&engine->state, own_copy));
}

// Waits.
static void add_never_ran(Engine *engine, const Root *root, const Naming *naming, const char *notes)
{
    g_autofree char *path = naming_path_for(naming, engine->home->path, notes);
    if (!is_unknown(engine, path, notes))
        return;
    g_auto(NotesFile) file = {0};
    g_autoptr(KnownNotes) known = notes_known(tree_find(engine_tree(engine), path));
    engine_step_out_briefly(engine);
    const bool is_read = notes_file_read(&file, engine->home, root->reader, notes);
    const NotesId id = is_read ? notes_identify_file(engine, known, &file) : (NotesId){0};
    engine_step_in(engine);

    const Writer reader = {.uid = root->reader.uid, .gid = root->reader.gid};
    Node *node = NULL;
    if (is_read && is_unknown(engine, path, notes) && engine_reserve(engine, id.size) == 0 &&
        edit_object_at(engine, &reader, path, &node) == 0)
        notes_link(engine, node, &file, &id, NULL);
}

// The directories above the notes of objects that have counts.
typedef struct {
    GHashTable *all;
    GHashTable *uncleaned; // some of those notes are still there
} Trees;

static void add_directories(GHashTable *directories, const char *notes)
{
    g_autofree char *path = g_strdup(notes);
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        if (!g_hash_table_add(directories, g_strdup(path)))
            return;
    }
}

// Tells why the notes of an object that never ran are gone. If the nearest objects with counts
// still have theirs, its source was deleted, and it leaves the view. If those are gone too, it was
// `make clean`: then the object stays, since without it a report would show more coverage.
static bool has_uncleaned_neighbours(const Trees *trees, const Node *node)
{
    g_autofree char *path = g_strdup(node->notes.path);
    for (char *slash; !g_hash_table_contains(trees->all, path) && (slash = strrchr(path, '/'));)
        *slash = '\0';
    return g_hash_table_contains(trees->uncleaned, path);
}

// Notes are known by their path, and by that under each prefix. Returns whether they are new there.
static bool learn(GHashTable *known, const Naming *naming, const char *notes)
{
    g_hash_table_add(known, g_strdup(notes));
    return g_hash_table_add(known, g_strconcat(naming->prefix, "//", notes, NULL));
}

static bool learn_node(GHashTable *known, const Node *node)
{
    g_autofree char *path = node_path(node);
    g_autoptr(Naming) naming = naming_of(path, node->notes.path);
    return learn(known, naming, node->notes.path);
}

// Refreshes every object that has notes on disk, and returns the set of the paths that are gone.
// Waits.
static GHashTable *refresh_all(Engine *engine)
{
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(NodeId));
    FOR_EACH_VALUE (Node, node, engine_tree(engine)->nodes) {
        if (node->content && node->parent && name_is_notes(node->name)) {
            g_autofree char *counts = name_of_counts(node->name);
            Node *object = node_child(node->parent, counts);
            if (object && object->object)
                notes_adopt_beside(engine, object);
        }
        if (node->notes.path)
            g_array_append_val(ids, node->id);
    }
    g_array_sort(ids, node_id_compare); // Neighbours on the disk then follow each other.
    GHashTable *gone = path_set_new();
    for (guint i = 0; i < ids->len; i++) {
        const NodeId id = g_array_index(ids, NodeId, i);
        if (notes_refresh(engine, id) == NOTES_GONE)
            g_hash_table_add(gone, g_strdup(tree_node(engine_tree(engine), id)->notes.path));
    }
    return gone;
}

// Removes the objects that stand only for notes that were deleted, or that ran under another name.
// Returns the set of the notes that are known.
static GHashTable *remove_needless(Engine *engine, GHashTable *gone)
{
    GHashTable *known = path_set_new();
    g_autoptr(GHashTable) all = path_set_new();
    g_autoptr(GHashTable) uncleaned = path_set_new();
    g_autoptr(GPtrArray) without_counts = g_ptr_array_new();
    FOR_EACH_VALUE (Node, node, engine_tree(engine)->nodes) {
        if (!node->notes.path)
            continue;
        if (node->notes.scan_root || node_has_builds(node))
            learn_node(known, node);
        if (!node_has_builds(node)) {
            g_ptr_array_add(without_counts, node);
            continue;
        }
        add_directories(all, node->notes.path);
        if (node->notes.signature)
            add_directories(uncleaned, node->notes.path);
    }
    FOR_EACH (Node, node, without_counts) {
        const bool ran_under_other_name = !node->notes.scan_root && !learn_node(known, node);
        const bool was_deleted = g_hash_table_contains(gone, node->notes.path) &&
                                 has_uncleaned_neighbours(&(Trees){all, uncleaned}, node);
        if ((ran_under_other_name || was_deleted) && engine_reserve(engine, 0) == 0)
            engine_apply(engine, (Change){.op = OP_REMOVE, .node = node->id});
    }
    return known;
}

// Each GCOV_PREFIX below DIR gets its own set, so that other tools' reports on it are true too.
static void add_found(Engine *engine, const Root *root, const Naming *naming, GHashTable *known)
{
    const guint prefixes = g_hash_table_size(root->namings);
    const bool once = prefixes == 0 || prefixes > PREFIXES_MAX;
    FOR_EACH (const char, notes, root->found) {
        if ((once && g_hash_table_contains(known, notes)) || !learn(known, naming, notes))
            continue;
        add_never_ran(engine, root, naming, notes);
        engine_flush(engine);
        engine_throttle(engine);
    }
}

bool notes_scan_is_due(const Engine *engine)
{
    return engine->scan_due;
}

static void scan(Engine *engine, bool with_home)
{
    engine->scan_due = false;
    module_watch_refresh(engine);
    retention_drop_replaced_modules(engine);
    g_autoptr(GHashTable) gone = refresh_all(engine);
    g_autoptr(GHashTable) known = remove_needless(engine, gone);
    g_autoptr(GHashTable) shared = path_set_new();
    g_autoptr(GPtrArray) roots = list_roots(engine, shared, with_home || notes_are_lacking(engine));
    if (roots->len == 0)
        return;
    engine_step_out(engine);
    FOR_EACH (Root, root, roots)
        search_root(engine->home, root);
    engine_step_in(engine);

    g_autoptr(GHashTable) lacking = NULL;
    FOR_EACH (const Root, root, roots) {
        if (!lacking && root->found->len)
            lacking = notes_list_lacking(engine);
        FOR_EACH (const char, notes, root->found)
            if (notes_offer(engine, lacking, root->reader, notes))
                g_hash_table_add(known, g_strdup(notes));
        if (g_hash_table_size(root->namings) == 0)
            add_found(engine, root, &(Naming){.prefix = (char *)"", .mangled = true}, known);
        FOR_EACH_VALUE (const Naming, naming, root->namings)
            add_found(engine, root, naming, known);
    }
}

void notes_scan(Engine *engine)
{
    scan(engine, false);
}

void notes_scan_with_home(Engine *engine)
{
    scan(engine, true);
}
