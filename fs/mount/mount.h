// The filesystem that the mount shows, free of FUSE: the adapter only unpacks and replies.
//
// Call every mount_* function between engine_enter and engine_leave. Any of them may wait. They
// return 0 or -errno; -ESTALE makes the kernel look the path up again.
#pragma once

#include "fs/base/json.h"
#include "fs/engine/engine.h"

// Both are numbers that a restarted worker either understands or knows to be stale.
typedef uint64_t Ino;
typedef uint64_t HandleId;

typedef struct Mount Mount;

typedef struct Caller {
    pid_t pid; // of the thread; 0 if it is not visible from here
    uid_t uid;
    gid_t gid;
    bool (*in_group)(const struct Caller *caller, gid_t group); // supplementary; may be NULL
    void *request;
} Caller;

// How long the kernel may remember the name of a snapshot, which a command can delete behind its
// back. That saves a round trip for nearly every file that a reader opens.
enum { BRIEF_NAME_US = 20000 };

typedef struct {
    Ino ino;
    struct stat attributes;
    bool name_lasts;    // the kernel may remember the name
    bool name_is_brief; // but only for BRIEF_NAME_US
    bool attributes_last;
    // The size is for this caller alone. If the kernel kept it, that would cut short the file for a
    // reader who uses mmap or sendfile.
    bool size_is_personal;
} Entry;

typedef struct {
    HandleId handle;
    bool direct;      // bypass the page cache, which all who have the file open would share
    bool keep_cache;  // the pages that are cached stay good
    bool wants_flush; // closing can fail
    // If set, the end of the file, from `tail_offset` on. The caller frees it, and hands it to the
    // kernel while it holds the engine's lock: until then no page is locked for a read.
    GBytes *tail;
    off_t tail_offset;
    bool tail_may_block; // one may be after all, so step out of the engine for it
} Opened;

typedef struct {
    Ino ino;
    mode_t type;
    char name[];
} Listed;

// The fields that are to be set.
typedef struct {
    const mode_t *mode;
    const uid_t *uid;
    const gid_t *gid;
    const off_t *size;
    const int64_t *mtime;
    bool times_are_now;
    HandleId handle; // 0 if the caller named a path
} NewAttributes;

// `store_link` is a path through which other processes reach the store.
Mount *mount_new(Engine *engine, const char *store_link, bool restarted);
void mount_free(Mount *mount);

// Call it a few times a second. Frees the memory that is kept only to be used again.
void mount_tidy(Mount *mount);

// How many dumps went under `default` because their label could not be found.
uint64_t mount_unknown_labels(const Mount *mount);

bool mount_has_open_files(const Mount *mount);

// A search for notes would then make files that the copier is about to create.
bool mount_is_being_copied_into(const Mount *mount);

// When no more requests will come: rejects the dumps and copies that are unfinished.
void mount_abandon_writes(Mount *mount);

// How many dumps of large objects are under way. It needs no lock.
unsigned mount_large_dumps(const Mount *mount);

int mount_lookup(Mount *mount, const Caller *caller, Ino parent, const char *name, Entry *entry);
int mount_getattr(Mount *mount, const Caller *caller, Ino ino, Entry *entry);
int mount_setattr(Mount *mount, const Caller *caller, Ino ino, NewAttributes wanted, Entry *entry);
int mount_access(Mount *mount, const Caller *caller, Ino ino, int mask);
int mount_readlink(Mount *mount, const Caller *caller, Ino ino, char **target);

int mount_opendir(Mount *mount, const Caller *caller, Ino ino, HandleId *handle);
// An array of Listed, made anew if `rewind` is set. It belongs to the handle.
int mount_list(Mount *mount, Ino ino, HandleId handle, bool rewind, const GPtrArray **listing);

int mount_open(Mount *mount, const Caller *caller, Ino ino, int flags, Opened *opened);
int mount_create(Mount *mount, const Caller *caller, Ino parent, const char *name, mode_t mode,
                 int flags, Entry *entry, Opened *opened);
int mount_read(Mount *mount, Ino ino, HandleId id, uint64_t offset, size_t size, GBytes **bytes);
int mount_write(Mount *mount, const Caller *caller, Ino ino, HandleId id, uint64_t offset,
                Span bytes);
int mount_flush(Mount *mount, HandleId id);
void mount_release(Mount *mount, HandleId id); // of a file or a directory

int mount_mkdir(Mount *mount, const Caller *caller, Ino parent, const char *name, mode_t mode,
                Entry *entry);
int mount_symlink(Mount *mount, const Caller *caller, Ino parent, const char *name,
                  const char *target, Entry *entry);
int mount_unlink(Mount *mount, const Caller *caller, Ino parent, const char *name);
int mount_rmdir(Mount *mount, const Caller *caller, Ino parent, const char *name);
int mount_rename(Mount *mount, const Caller *caller, Ino parent, const char *name, Ino new_parent,
                 const char *new_name, bool may_replace);
