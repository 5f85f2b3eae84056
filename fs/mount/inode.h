// What an inode number stands for. It packs a route, a role and a node:
//
//   route  which view, and through which name; the first numbers are the lanes of the live view
//   role   which of the things that one node can show as
#pragma once

#include "fs/mount/mount.h"

typedef enum {
    ROLE_NODE,
    ROLE_NOTES,     // the .gcno beside an object
    ROLE_SNAPSHOTS, // these four belong to the root node
    ROLE_LATEST,
    ROLE_STORE,
    ROLE_LABELS,
    ROLE_BUILDS,      // a directory or an object under .builds
    ROLE_BUILD,       // the directory of one build
    ROLE_PREFIX,      // the first part of a half-mangled name
    ROLE_INDEX,       // see indexes.h
    ROLE_MODULE_FILE, // It has a number in place of a node; see module_files.h.
    ROLE_COUNT,
} Role;

typedef struct {
    uint64_t snapshot; // its generation, or 0
    LabelId label;     // or NO_LABEL
    guint spelling;    // a hash of the label's directory name, unless that is the listed one
    uint64_t build;    // its build_id, or 0
    const char *alias; // the path by which it was found, if that is not its own
    bool doubled;      // reached as DIR/DIR
    uint8_t lane;      // which of the inodes of an object; see lanes.h
} Route;

enum { LANES_MAX = UINT8_MAX };

#define LIVE_ROUTE ((Route){.label = NO_LABEL})

// Valid until the engine's lock is let go.
typedef struct {
    Route route;
    Role role;
    View *view;
    Node *node;
} Inode;

typedef struct Routes Routes;

Routes *routes_new(void);
void routes_free(Routes *routes);

int inode_resolve(Mount *mount, Ino ino, Inode *inode);

// The top of a snapshot has attributes without the snapshot being loaded: then this lends it the
// live view's top. Anything else is resolved in full.
int inode_resolve_lightly(Mount *mount, Ino ino, Inode *inode);

// -ENOSPC when there are too many routes.
int inode_number(Mount *mount, const Inode *inode, Ino *ino);

// The number of the same file in its first lane, which is the one that stat shows: cp and tar would
// take a change for another file.
Ino inode_first_lane(Mount *mount, Ino ino);

static inline Inode inode_at(const Inode *near, Role role, Node *node)
{
    return (Inode){near->route, role, near->view, node};
}

static inline bool inode_is_in_snapshot(const Inode *inode)
{
    return inode->route.snapshot != 0;
}

// Whether it is part of the live tree itself.
static inline bool inode_is_writable(const Inode *inode)
{
    return !inode_is_in_snapshot(inode) && inode->route.label == NO_LABEL && !inode->route.build &&
           inode->role <= ROLE_NOTES;
}

// Whether it is in the live tree, or in the live view of one label.
static inline bool inode_takes_dumps(const Inode *inode)
{
    return !inode_is_in_snapshot(inode) && !inode->route.build && inode->role == ROLE_NODE;
}

// A file in the same view as `directory`. Unlike a directory, it has one inode however it is
// reached.
static inline Inode inode_of_file(const Inode *directory, Node *node)
{
    Inode file = inode_at(directory, ROLE_NODE, node);
    file.route.doubled = false;
    return file;
}

static inline NodeId inode_node_id(Ino ino)
{
    return ino & ((UINT64_C(1) << NODE_ID_BITS) - 1);
}

enum { ROLE_BITS = 4 };

static inline Role inode_role(Ino ino)
{
    return (Role)(ino >> NODE_ID_BITS & ((1 << ROLE_BITS) - 1));
}

// Whether its content is made from counts or notes.
static inline bool inode_is_derived(const Inode *inode)
{
    return inode->node->object || inode->role == ROLE_INDEX;
}

mode_t inode_type(const Inode *inode);

// For an object or its notes. See view_choose and view_choose_unbalanced.
Choice inode_choice(const Inode *inode, bool balanced);
const NotesId *inode_notes(const Inode *inode);

// Whether it exists for those who look. An object does only while it has counts to show. For an
// index, its content tells.
bool inode_is_visible(const Inode *inode);

// Before a reader looks at a live object: catches up with its notes on disk. Waits, and then
// resolves `ino` again.
G_GNUC_WARN_UNUSED_RESULT int inode_refresh(Mount *mount, Ino ino, Inode *inode);
