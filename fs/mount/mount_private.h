// Shared by the files that make up the mount.
#pragma once

#include "fs/mount/callers.h"
#include "fs/mount/copiers.h"
#include "fs/mount/handles.h"
#include "fs/mount/inode.h"

#include <stdatomic.h>

// stdio writes a dump in pieces of this size, up to 8192 bytes, and each is a round trip.
enum { BLOCK_SIZE_SHOWN = 128 * 1024 };

typedef struct {
    pid_t pid;
    int64_t trusts_until; // the last search for notes
} Lister;

struct Mount {
    Engine *engine;
    char *store_link;
    Routes *routes;
    Handles *handles;
    GHashTable *callers;
    bool restarted;          // so files may be open that it has no handle for
    GHashTable *offered;     // the Ino of each file whose content went along with an open
    GHashTable *turned_away; // by pid, the readers who are to get another lane
    GHashTable *made_labels; // each label whose directory was made by mkdir
    GHashTable *shut_out;    // the uid of each user who was refused entry
    Copiers *copiers;
    GHashTable
        *large_sizes; // NodeId -> size, for each object whose live file was large when last made
    uint64_t unknown_labels; // dumps
    struct {
        int error; // 0 if all are in the log
        int64_t first, last;
    } refusals;            // of dumps, for want of disk or memory
    uint64_t module_files; // the number of the next, from a random start
    struct {
        NodeId directory;
        pid_t by;
        uint64_t frame;
    } removed_index;
    unsigned processors;
    atomic_uint large_dumps;

    // The last object rendered: a reader's lookup, stat and open come in a row.
    struct {
        Ino ino;
        uint64_t frame;
        GBytes *bytes;
    } rendered;

    // A report lists many directories, and needs one search for notes.
    Lister listers[16];
};

// Catches up with the notes on disk of the object that a name may stand for. Waits, so call it
// before resolving anything.
void mount_refresh_entry(Mount *mount, Ino parent, const char *name);

// Waits while the handle's image is being taken in, during which it must not change. NULL if there
// is no such handle.
Handle *mount_await_handle(Mount *mount, HandleId id);

// The visible entry of a directory that has this very name.
bool mount_find(const Inode *directory, const char *name, Inode *found);

// Whether these are notes that the caller is about to copy in; see copiers.h.
bool mount_hides_from(const Mount *mount, const Inode *inode, const Caller *caller);

// Lets the caller list directories for a while without a new search for notes.
void mount_put_off_scan(Mount *mount, const Caller *caller);

// Whether a directory or object belongs under .builds.
bool mount_has_other_builds(const Inode *inode, Node *node);

// The directory of a build.
typedef struct {
    char text[sizeof "0123456789ab"];
} BuildName;
BuildName build_name(const Build *build);

// The content of an object, its notes, or an index. Unless `exact`, only its size is sure to be
// right.
int mount_content(Mount *mount, const Inode *inode, bool exact, GBytes **bytes);

int mount_describe(Mount *mount, const Inode *inode, Entry *entry);

// As mount_describe, for an object whose size is known, and that may not be visible.
int mount_describe_sized(Mount *mount, const Inode *inode, size_t size, Entry *entry);

// Resolves a directory of the live tree in which `name` may be made or removed, and reserves room
// in the journal.
int mount_resolve_for_edit(Mount *mount, Ino ino, const char *name, Inode *directory);

// The same for what runtimes make, which they may also do below a label.
int mount_resolve_for_dump(Mount *mount, Ino ino, const char *name, Inode *directory);

// The handle goes by path, so a reset meanwhile does not lose the dump.
Handle *mount_add_writer(Mount *mount, const Inode *inode, Ino ino, HandleId id, HandleKind kind,
                         Process *process);

// Makes an ordinary file of the notes at `inode`. Gives -ESTALE, so that the caller finds that
// file.
int mount_detach_notes(Mount *mount, const Caller *caller, const Inode *inode);
