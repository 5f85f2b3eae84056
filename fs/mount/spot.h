// What an inode number stands for. It packs a place, a role and a node:
//
//   place  which view, and through which name; the first numbers are the lanes of the live view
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
    ROLE_BUILDS, // a directory or an object under .builds
    ROLE_BUILD,  // the directory of one build
    ROLE_PREFIX, // the first part of a half-mangled name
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
} Place;

enum { LANES_MAX = UINT8_MAX };

#define LIVE_PLACE ((Place){.label = NO_LABEL})

// Valid until the engine's lock is let go.
typedef struct {
    Place place;
    Role role;
    View *view;
    Node *node;
} Spot;

typedef struct Places Places;

Places *places_new(void);
void places_free(Places *places);

int spot_resolve(Mount *mount, Ino ino, Spot *spot);

// The top of a snapshot has attributes without the snapshot being loaded: then this lends it the
// live view's top. Anything else is resolved in full.
int spot_resolve_lightly(Mount *mount, Ino ino, Spot *spot);

// -ENOSPC when there are too many places.
int spot_ino(Mount *mount, const Spot *spot, Ino *ino);

// The number of the same file in its first lane, which is the one that stat shows: cp and tar would
// take a change for another file.
Ino spot_first_lane(Mount *mount, Ino ino);

static inline Spot spot_at(const Spot *near, Role role, Node *node)
{
    return (Spot){near->place, role, near->view, node};
}

static inline bool spot_is_frozen(const Spot *spot)
{
    return spot->place.snapshot != 0;
}

// Whether it is part of the live tree itself.
static inline bool spot_is_writable(const Spot *spot)
{
    return !spot_is_frozen(spot) && spot->place.label == NO_LABEL && !spot->place.build &&
           spot->role <= ROLE_NOTES;
}

// Whether it is in the live tree, or in the live view of one label.
static inline bool spot_takes_dumps(const Spot *spot)
{
    return !spot_is_frozen(spot) && !spot->place.build && spot->role == ROLE_NODE;
}

// A file in the same view as `directory`. Unlike a directory, it has one inode however it is
// reached.
static inline Spot spot_of_file(const Spot *directory, Node *node)
{
    Spot file = spot_at(directory, ROLE_NODE, node);
    file.place.doubled = false;
    return file;
}

static inline NodeId spot_node_id(Ino ino)
{
    return ino & ((UINT64_C(1) << NODE_ID_BITS) - 1);
}

mode_t spot_type(const Spot *spot);

// For an object or its notes. See view_choose and view_choose_unbalanced.
Choice spot_choice(const Spot *spot, bool balanced);
const NotesId *spot_notes(const Spot *spot);

// Whether it exists for those who look. An object does only while it has counts to show.
bool spot_is_visible(const Spot *spot);

// Before a reader looks at a live object: catches up with its notes on disk. Waits, and then
// resolves `ino` again.
G_GNUC_WARN_UNUSED_RESULT int spot_refresh(Mount *mount, Ino ino, Spot *spot);
