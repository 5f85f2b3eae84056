// From a name to what it stands for.
#include "fs/mount/mount_private.h"

#include "fs/engine/edit.h"
#include "fs/engine/module_watch.h"
#include "fs/engine/notes/notes_link.h"
#include "fs/engine/snapshots.h"
#include "fs/mount/access.h"
#include "fs/mount/compilers.h"
#include "fs/mount/indexes.h"
#include "fs/mount/label_directories.h"
#include "fs/mount/lanes.h"
#include "fs/mount/module_files.h"
#include "fs/mount/refusals.h"
#include "merge/base/names.h"
#include "merge/formats/modules.h"

#include <inttypes.h>

bool mount_find(const Inode *directory, const char *name, Inode *found)
{
    *found = inode_at(directory, ROLE_NODE, node_child(directory->node, name));
    if (!found->node && name_is_notes(name)) {
        g_autofree char *counts = name_of_counts(name);
        *found = inode_at(directory, ROLE_NOTES, node_child(directory->node, counts));
        if (found->node && !found->node->object)
            return false;
    }
    if (!found->node)
        return false;
    found->route.alias = NULL;
    // A runtime that merges its own file must find it under any label, with the same locks.
    if (found->node->content && name_is_updated_in_place(name) && inode_takes_dumps(directory))
        found->route.label = NO_LABEL;
    // The kernel allows a directory only one name, but a file must have only one inode.
    found->route.doubled &= found->node->children != NULL;
    return inode_is_visible(found);
}

// The path that a mangled name spells, with a leading slash. The caller frees it.
static char *spelled_path(const char *name)
{
    g_autofree char *spelled = name_unmangle(name);
    return g_canonicalize_filename(spelled + strspn(spelled, "/"), "/");
}

static NodeId id_of_spelled(const Node *directory, const char *name)
{
    g_autofree char *spelled = spelled_path(name);
    g_auto(GStrv) names = g_strsplit(spelled + 1, "/", -1);
    const Node *node = directory;
    for (char **part = names; node && *part; part++)
        node = node_child(node, *part);
    return node ? node->id : 0;
}

void mount_refresh_entry(Mount *mount, Ino parent, const char *name)
{
    Inode directory;
    if (inode_resolve_lightly(mount, parent, &directory) < 0 || inode_is_in_snapshot(&directory))
        return;
    g_autofree char *whole = directory.role == ROLE_PREFIX
                                 ? g_strconcat(directory.route.alias, "#", name, NULL)
                                 : g_strdup(name);
    g_autofree char *counts = name_is_notes(whole) ? name_of_counts(whole) : g_strdup(whole);
    const Node *child = node_child(directory.node, counts);
    const NodeId spelled = strchr(counts, '#') ? id_of_spelled(directory.node, counts) : 0;
    if (child)
        notes_refresh(mount->engine, child->id);
    if (spelled)
        notes_refresh(mount->engine, spelled);
    if (g_str_equal(name, INDEX_NAME))
        module_watch_refresh(mount->engine);
}

// Follows the path that a mangled name spells.
static bool find_unmangled(const Inode *directory, const char *name, Inode *found)
{
    g_autofree char *path = spelled_path(name);
    g_auto(GStrv) names = g_strsplit(path + 1, "/", -1);
    *found = *directory;
    for (char **part = names; *part; part++) {
        const Inode above = *found;
        if (!above.node->children || !mount_find(&above, *part, found))
            return false;
    }
    return names[0] != NULL;
}

static bool starts_a_name(const Node *directory, const char *prefix)
{
    const size_t length = strlen(prefix);
    FOR_EACH_VALUE (const Node, child, directory->children)
        if (strncmp(child->name, prefix, length) == 0 && child->name[length] == '#')
            return true;
    return false;
}

// Training through GCOV_PREFIX writes b/x.gcda, -fprofile-use asks for #b#x.gcda, and ccache for
// #b/x.gcda. `alias` keeps the string that `found` points to.
static bool find_respelled(const Inode *directory, const char *name, Inode *found, char **alias)
{
    if (name_is_updated_in_place(name) || name_is_notes(name)) {
        if (!(mount_find(directory, name, found) || find_unmangled(directory, name, found)) ||
            !found->node->object)
            return false;
        // A write through this name goes to this name, so it needs an inode of its own.
        if (inode_is_writable(found) || inode_takes_dumps(found))
            found->route.alias = *alias = node_child_path(directory->node, name);
        return true;
    }
    if (*name != '#' || !(starts_a_name(directory->node, name) ||
                          (find_unmangled(directory, name, found) && found->node->children)))
        return false;
    *found = inode_at(directory, ROLE_PREFIX, directory->node);
    found->route.alias = *alias = g_strdup(name);
    return true;
}

static bool find_dot_name(const Inode *top, const char *name, Inode *found)
{
    if (top->route.label != NO_LABEL || top->route.doubled)
        return false;
    const bool live = !inode_is_in_snapshot(top);
    *found = *top;
    if (live && g_str_equal(name, SNAPSHOTS_NAME))
        found->role = ROLE_SNAPSHOTS;
    else if (live && g_str_equal(name, STORE_NAME))
        found->role = ROLE_STORE;
    else if (g_str_equal(name, LABELS_NAME))
        found->role = ROLE_LABELS;
    else if (g_str_equal(name, BUILDS_NAME))
        found->role = ROLE_BUILDS;
    return found->role != ROLE_NODE;
}

// GCOV_PREFIX=DIR on top of -fprofile-dir=DIR.
static bool find_doubled_top(const Mount *mount, const Inode *directory, const char *name,
                             Inode *found)
{
    const char *home = engine_home(mount->engine)->path;
    if (!inode_takes_dumps(directory) || directory->route.doubled ||
        !g_str_equal(name, last_component(home)))
        return false;
    g_autofree char *path = node_child_path(directory->node, name);
    *found = inode_at(directory, ROLE_NODE, directory->view->tree->root);
    found->route.doubled = true;
    return g_str_equal(path, home + 1);
}

static bool find_in_directory(Mount *mount, const Inode *directory, const char *name, Inode *found,
                              char **alias)
{
    return (directory->node->id == ROOT_ID && find_dot_name(directory, name, found)) ||
           mount_find(directory, name, found) || index_find(mount, directory, name, found) ||
           find_doubled_top(mount, directory, name, found) ||
           (strchr(name, '#') && !node_child(directory->node, name) &&
            find_respelled(directory, name, found, alias));
}

static bool find_snapshot(const Mount *mount, const Inode *directory, const char *name,
                          Inode *found)
{
    const Snapshot *snapshot = snapshot_find(engine_state(mount->engine)->snapshots, name);
    const bool latest = g_str_equal(name, LATEST_NAME);
    *found = inode_at(directory, latest ? ROLE_LATEST : ROLE_NODE, directory->node);
    found->route.snapshot = snapshot && !latest ? snapshot->generation : 0;
    return snapshot != NULL;
}

bool mount_has_other_builds(const Inode *inode, Node *node)
{
    if (!node->children)
        return view_has_other_builds(inode->view, node);
    FOR_EACH_VALUE (Node, child, node->children)
        if (mount_has_other_builds(inode, child))
            return true;
    return false;
}

BuildName build_name(const Build *build)
{
    BuildName name;
    g_snprintf(name.text, sizeof name.text, "%012" PRIx64, build_id(build) >> 16);
    return name;
}

static bool find_under_builds(const Inode *directory, const char *name, Inode *found)
{
    if (!directory->node->object) {
        *found = inode_at(directory, ROLE_BUILDS, node_child(directory->node, name));
        return found->node && mount_has_other_builds(directory, found->node);
    }
    *found = inode_at(directory, ROLE_BUILD, directory->node);
    FOR_EACH (const Build, build, directory->node->object->builds)
        if (!build_only_marks_labels(build) && g_str_equal(build_name(build).text, name))
            found->route.build = build_id(build);
    return found->route.build != 0;
}

static bool find_in_build(const Inode *directory, const char *name, Inode *found)
{
    g_autofree char *notes = name_of_notes(directory->node->name);
    *found =
        inode_at(directory, g_str_equal(name, notes) ? ROLE_NOTES : ROLE_NODE, directory->node);
    return (found->role == ROLE_NOTES || g_str_equal(name, found->node->name)) &&
           inode_is_visible(found);
}

static bool find(Mount *mount, const Inode *directory, const char *name, Inode *found, char **alias)
{
    switch (directory->role) {
    case ROLE_SNAPSHOTS:
        return find_snapshot(mount, directory, name, found);
    case ROLE_LABELS:
        return label_directory_find(mount, directory, name, found);
    case ROLE_BUILDS:
        return find_under_builds(directory, name, found);
    case ROLE_BUILD:
        return find_in_build(directory, name, found);
    case ROLE_PREFIX: {
        g_autofree char *joined = g_strconcat(directory->route.alias, "#", name, NULL);
        const Inode real = inode_at(directory, ROLE_NODE, directory->node);
        return find_respelled(&real, joined, found, alias);
    }
    default:
        return find_in_directory(mount, directory, name, found, alias);
    }
}

int mount_lookup(Mount *mount, const Caller *caller, Ino parent, const char *name, Entry *entry)
{
    Inode directory;
    Inode found;
    g_autofree char *alias = NULL;
    TRY(refusal_of_entry(mount, caller, access_top(mount, caller, 0)));
    mount_refresh_entry(mount, parent, name);
    TRY(inode_resolve(mount, parent, &directory));
    if (inode_type(&directory) != S_IFDIR)
        return -ENOTDIR;
    if (strlen(name) > NODE_NAME_MAX)
        return -ENAMETOOLONG;
    if (!find(mount, &directory, name, &found, &alias)) {
        if (inode_takes_dumps(&directory) &&
            module_file_find_copied(mount, caller, directory.node, name, entry))
            return 0;
        compilers_note_miss(mount, caller, &directory, name);
        return -ENOENT;
    }
    if (found.role == ROLE_INDEX ? index_is_hidden_from(mount, &found, caller)
                                 : mount_hides_from(mount, &found, caller))
        return -ENOENT;
    if (found.role == ROLE_NODE && (found.node->content || found.node->target))
        TRY(access_inode(mount, caller, &directory, X_OK));
    TRY(lanes_choose(mount, caller->pid, &found));
    // Making a large file is slow, and stat and open both put the size right.
    const size_t large_size = lanes_large_size(mount, &found);
    TRY(large_size ? mount_describe_sized(mount, &found, large_size, entry)
                   : mount_describe(mount, &found, entry));
    entry->name_is_brief = directory.role == ROLE_SNAPSHOTS;
    return 0;
}
