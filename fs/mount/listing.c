// What a directory lists. The dot directories are left out, so that a recursive tool meets each
// object once.
#include "fs/mount/mount_private.h"

#include "fs/engine/notes/notes_scan.h"
#include "fs/engine/snapshots.h"
#include "fs/mount/access.h"
#include "fs/mount/indexes.h"
#include "merge/base/names.h"
#include "merge/formats/modules.h"

#define SCAN_TRUSTED_FOR (2 * NS_PER_SECOND)

static void add(Mount *mount, GPtrArray *listing, const Inode *inode, const char *name)
{
    Listed *listed = g_malloc(sizeof *listed + strlen(name) + 1);
    memcpy(listed->name, name, strlen(name) + 1);
    listed->type = inode_type(inode);
    // If numbers have run out, the lookup of this name reports that.
    inode_number(mount, inode, &listed->ino);
    g_ptr_array_add(listing, listed);
}

static void add_node(Mount *mount, GPtrArray *listing, const Inode *directory, Node *node)
{
    Inode inode = inode_at(directory, ROLE_NODE, node);
    inode.route.doubled &= node->children != NULL;
    if (inode_is_visible(&inode))
        add(mount, listing, &inode, node->name);
    inode.role = ROLE_NOTES;
    if (node->object && inode_is_visible(&inode)) {
        g_autofree char *name = name_of_notes(node->name);
        add(mount, listing, &inode, name);
    }
}

static void list_snapshots(Mount *mount, GPtrArray *listing, const Inode *directory)
{
    const GPtrArray *snapshots = engine_state(mount->engine)->snapshots;
    Inode inode = inode_at(directory, ROLE_LATEST, directory->node);
    if (snapshot_find(snapshots, LATEST_NAME))
        add(mount, listing, &inode, LATEST_NAME);
    inode.role = ROLE_NODE;
    FOR_EACH (const Snapshot, snapshot, snapshots) {
        inode.route.snapshot = snapshot->generation;
        add(mount, listing, &inode, snapshot->name);
    }
}

static void list_labels(Mount *mount, GPtrArray *listing, const Inode *directory)
{
    const Labels *labels = directory->view->labels;
    g_autofree bool *in_use = view_labels_in_use(directory->view);
    Inode inode = inode_at(directory, ROLE_NODE, directory->node);
    for (inode.route.label = 0; inode.route.label < labels_count(labels); inode.route.label++)
        if (in_use[inode.route.label])
            add(mount, listing, &inode, labels_directory(labels, inode.route.label));
}

static void list_builds(Mount *mount, GPtrArray *listing, const Inode *directory)
{
    Inode inode = inode_at(directory, ROLE_BUILD, directory->node);
    FOR_EACH (const Build, build, directory->node->object->builds) {
        inode.route.build = build_id(build);
        if (!build_only_marks_labels(build))
            add(mount, listing, &inode, build_name(build).text);
    }
}

static void list_children(Mount *mount, GPtrArray *listing, const Inode *directory)
{
    FOR_EACH_VALUE (Node, child, directory->node->children) {
        const Inode under_builds = inode_at(directory, ROLE_BUILDS, child);
        if (directory->role == ROLE_NODE)
            add_node(mount, listing, directory, child);
        else if (mount_has_other_builds(directory, child))
            add(mount, listing, &under_builds, child->name);
    }
}

static int by_name(gconstpointer a, gconstpointer b)
{
    return strcmp((*(Listed *const *)a)->name, (*(Listed *const *)b)->name);
}

static GPtrArray *list(Mount *mount, const Inode *directory)
{
    GPtrArray *listing = g_ptr_array_new_with_free_func(g_free);
    Node *node = directory->node;
    const Inode above = node->parent ? inode_at(directory, ROLE_NODE, node->parent) : *directory;
    add(mount, listing, directory, ".");
    add(mount, listing, &above, "..");
    // It comes first, since `rm -r` would miss it once the modules are gone.
    Inode index;
    if (directory->role == ROLE_NODE && index_find(mount, directory, INDEX_NAME, &index))
        add(mount, listing, &index, INDEX_NAME);
    const guint unsorted = listing->len;
    if (directory->role == ROLE_SNAPSHOTS)
        list_snapshots(mount, listing, directory);
    else if (directory->role == ROLE_LABELS)
        list_labels(mount, listing, directory);
    else if (directory->role == ROLE_BUILD)
        add_node(mount, listing, directory, node);
    else if (node->object)
        list_builds(mount, listing, directory);
    else if (directory->role != ROLE_PREFIX && node->children)
        list_children(mount, listing, directory);
    qsort(listing->pdata + unsorted, listing->len - unsorted, sizeof(void *), by_name);
    return listing;
}

// The caller's entry, or else the one to reuse.
static Lister *find_lister(Mount *mount, const Caller *caller)
{
    Lister *oldest = mount->listers;
    for (size_t i = 0; i < G_N_ELEMENTS(mount->listers); i++) {
        Lister *lister = &mount->listers[i];
        if (lister->pid == caller->pid)
            return lister;
        if (lister->trusts_until < oldest->trusts_until)
            oldest = lister;
    }
    return oldest;
}

void mount_put_off_scan(Mount *mount, const Caller *caller)
{
    *find_lister(mount, caller) = (Lister){caller->pid, now() + SCAN_TRUSTED_FOR};
}

int mount_opendir(Mount *mount, const Caller *caller, Ino ino, HandleId *handle)
{
    Inode directory;
    TRY(inode_resolve(mount, ino, &directory));
    // A runtime's umask must not hide the counts in the directories that it made.
    if (!access_is_owner(caller, mount) || directory.node->uid == caller->uid)
        TRY(access_inode(mount, caller, &directory, R_OK));
    const Lister *lister = find_lister(mount, caller);
    const bool scanned = lister->pid == caller->pid && now() < lister->trusts_until;
    if (!inode_is_in_snapshot(&directory) && directory.role != ROLE_SNAPSHOTS && !scanned) {
        notes_scan(mount->engine);
        mount_put_off_scan(mount, caller);
    }
    *handle = handles_add(mount->handles, 0, HANDLE_DIRECTORY, ino, caller->pid)->id;
    return 0;
}

int mount_list(Mount *mount, Ino ino, HandleId handle, bool rewind, const GPtrArray **listing)
{
    Handle *open = handles_find(mount->handles, handle);
    if (!open)
        open = handles_add(mount->handles, handle, HANDLE_DIRECTORY, ino, 0);
    if (rewind || !open->listing) {
        Inode directory;
        TRY(inode_resolve(mount, ino, &directory));
        g_clear_pointer(&open->listing, g_ptr_array_unref);
        open->listing = list(mount, &directory);
    }
    *listing = open->listing;
    return 0;
}
