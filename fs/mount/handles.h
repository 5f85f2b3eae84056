// Open files and directories.
#pragma once

#include "fs/base/process.h"
#include "fs/mount/mount.h"

#define BUFFERED_MAX (4096 * MIB) // in all unfinished dumps together

// Part of the HandleId, so that a restarted worker can tell what an unknown handle was.
typedef enum {
    HANDLE_ORDINARY,
    HANDLE_DIRECTORY,
    HANDLE_READ,          // an object or its notes, as they were at the open
    HANDLE_DUMP,          // starts empty; merged by the write that completes it
    HANDLE_REPLACE,       // the same, but takes the place of the counts
    HANDLE_REWRITE,       // gcov-tool's: starts with the counts, and replaces them at close
    HANDLE_DUMP_AT_CLOSE, // a dump that has no end mark
    HANDLE_MODULES,       // see module_files.h
} HandleKind;

enum { HANDLE_KIND_BITS = 3 };

typedef struct {
    mode_t mode;
    bool may_be_mapped;
    size_t taken;     // so many bytes of the image have been
    GBytes *as_taken; // those, once they have changed
    NodeId kept_in;   // the ordinary file that has the rest, if that cannot be merged; else 0
    uint64_t kept_at;
} ModuleFileState;

typedef struct {
    HandleId id;
    HandleKind kind;
    Ino ino;
    pid_t pid;
    GBytes *bytes;      // what a reader sees; NULL in a snapshot, until the first read
    GPtrArray *listing; // of a directory

    // Of those that write an object.
    Process *process;
    char *path;
    char *label; // NULL unless it was opened below a label's directory
    GByteArray *image;
    bool large;      // counted in mount_large_dumps
    size_t cursor;   // for format_is_complete
    bool is_pending; // the image has been neither taken nor rejected since it last changed
    bool finished;   // a dump that has been: what still follows is ignored
    int error;       // with which a dump was refused, as is all that follows
    bool is_being_taken, is_awaited; // see mount_await_handle

    ModuleFileState modules;

    bool writes_directly; // to an ordinary file, past the page cache

    GList link; // among the handles of its inode, newest first
} Handle;

typedef struct Handles Handles;

Handles *handles_new(void);
void handles_free(Handles *handles);

// `id` is 0 for a new one.
Handle *handles_add(Handles *handles, HandleId id, HandleKind kind, Ino ino, pid_t pid);
void handles_remove(Handles *handles, Handle *handle);
Handle *handles_find(const Handles *handles, HandleId id);
size_t handles_count(const Handles *handles);

// The caller frees the list.
GList *handles_all(const Handles *handles);

// The newest handle that this thread has on the inode, other than a finished dump. fstat carries no
// handle, so this is how a dumping thread is shown an empty file.
const Handle *handles_held_by(const Handles *handles, Ino ino, pid_t pid);
const Handle *handles_any_on(const Handles *handles, Ino ino);

// The links of all handles of the inode, newest first.
const GList *handles_on(const Handles *handles, Ino ino);

// For one that was writing an object, which has become an ordinary file.
void handles_make_ordinary(Handles *handles, Handle *handle);

// What the newest reader of the inode sees, or NULL.
GBytes *handles_bytes_read(const Handles *handles, Ino ino);

// Whether any file is open other than for a dump, which no runtime maps into memory.
bool handles_any_mappable(const Handles *handles);

// Sets the length of the image; the caller fills what is added. -EFBIG or -ENOMEM past the limits.
int handles_resize_image(Handles *handles, Handle *handle, uint64_t size);

// The memory of an image that has become empty is kept for the next. This frees what none has
// needed since the last call.
void handles_tidy(Handles *handles);

static inline HandleKind handle_kind(HandleId id)
{
    return (HandleKind)(id & ((1 << HANDLE_KIND_BITS) - 1));
}

static inline bool handle_is_dump(const Handle *handle)
{
    return handle->kind == HANDLE_DUMP || handle->kind == HANDLE_DUMP_AT_CLOSE;
}

// A label in the path comes before the process's own.
static inline Writer handle_writer(const Handle *handle)
{
    Writer writer = handle->process->writer;
    if (handle->label) {
        writer.label = handle->label;
        // Processes that cannot be told apart still get a line of the log for each label.
        writer.run ^= g_str_hash(handle->label);
    }
    return writer;
}

static inline Span handle_image(const Handle *handle)
{
    return handle->image ? span_of(handle->image) : (Span){NULL, 0};
}
