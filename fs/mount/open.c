// Opening and creating files. The flags of an open tell a dump from a read or a copy.
#include "fs/mount/mount_private.h"

#include "fs/base/memory.h"
#include "fs/engine/edit.h"
#include "fs/engine/intake.h"
#include "fs/mount/access.h"
#include "fs/mount/lanes.h"
#include "fs/mount/refusals.h"
#include "fs/mount/unknown_versions.h"
#include "merge/base/names.h"

#define KERNEL_EXEC_FLAG 040 // set in the flags when execve opens a file

enum { OFFERED_MAX = 50000 };

static bool writes(int flags)
{
    return (flags & O_ACCMODE) != O_RDONLY || flags & O_TRUNC;
}

static int access_mask(int flags)
{
    if (flags & KERNEL_EXEC_FLAG)
        return X_OK;
    return ((flags & O_ACCMODE) != O_WRONLY ? R_OK : 0) | (writes(flags) ? W_OK : 0);
}

static bool opens_like_a_runtime(int flags)
{
    return (flags & (O_ACCMODE | O_TRUNC)) == O_RDWR;
}

static HandleKind kind_of_write(const Process *process, int flags)
{
    if (!opens_like_a_runtime(flags))
        return HANDLE_REPLACE;
    // Up to GCC 12 it opens its inputs as a runtime opens a dump.
    return process->is_gcov_tool ? HANDLE_REWRITE : HANDLE_DUMP;
}

Handle *mount_add_writer(Mount *mount, const Spot *spot, Ino ino, HandleId id, HandleKind kind,
                         Process *process)
{
    Handle *handle = handles_add(mount->handles, id, kind, ino, process->writer.pid);
    handle->process = process_ref(process);
    handle->path = spot->place.alias ? g_strdup(spot->place.alias) : node_path(spot->node);
    if (spot->place.label != NO_LABEL)
        handle->label = g_strdup(labels_name(spot->view->labels, spot->place.label));
    handle->unsettled = handle_is_dump(handle);
    handle->large = lanes_large_size(mount, spot) > 0;
    mount->large_dumps += handle->large;
    return handle;
}

static int open_object_to_write(Mount *mount, const Caller *caller, const Spot *spot, Ino ino,
                                int flags, Process *process, Opened *opened)
{
    const HandleKind kind = kind_of_write(process, flags);
    TRY(access_dump(mount, caller, spot->node));
    TRY(refusal_for_lack_of_room(mount, engine_afford(mount->engine, 0)));
    if (kind != HANDLE_DUMP && node_has_builds(spot->node)) {
        const Spot directory = spot_at(spot, ROLE_NODE, spot->node->parent);
        TRY(access_removal(mount, caller, &directory, spot->node));
    }
    g_autoptr(GBytes) counts = NULL;
    if (kind == HANDLE_REWRITE && spot_is_visible(spot))
        TRY(mount_content(mount, spot, true, &counts));
    Handle *handle = mount_add_writer(mount, spot, ino, 0, kind, process);
    handle->bytes = g_steal_pointer(&counts);
    *opened = (Opened){handle->id, .direct = true, .keep_cache = kind == HANDLE_DUMP,
                       .wants_flush = kind != HANDLE_DUMP};
    return 0;
}

// Profiles are read whole, so the first open of a frozen one brings the kernel its content. That
// saves the reads, which are most of the requests.
static void offer_content(Mount *mount, const Spot *spot, Ino ino, Opened *opened)
{
    if (g_hash_table_contains(mount->offered, &ino) || handles_any_on(mount->handles, ino))
        return;
    if (g_hash_table_size(mount->offered) == OFFERED_MAX)
        g_hash_table_remove_all(mount->offered);
    g_hash_table_add(mount->offered, g_memdup2(&ino, sizeof ino));
    mount_content(mount, spot, true, &opened->tail); // if that fails, so will the read
}

// sendfile stops at the size that the kernel last heard, which may be a dump's. The last byte
// raises it.
static void offer_size(const Mount *mount, Ino ino, GBytes *bytes, Opened *opened)
{
    if (handles_bytes_read(mount->handles, ino))
        return;
    opened->tail_may_block = mount->restarted;
    opened->tail_offset = (off_t)g_bytes_get_size(bytes) - 1;
    opened->tail = g_bytes_new_from_bytes(bytes, (gsize)opened->tail_offset, 1);
}

static int open_to_read(Mount *mount, const Caller *caller, const Spot *spot, Ino ino, int flags,
                        Opened *opened)
{
    if (!spot_is_visible(spot))
        return -ESTALE;
    if (spot->node->damaged)
        return -EIO;
    g_autoptr(GBytes) bytes = NULL;
    const bool derived = spot->node->object != NULL;
    if (derived && !spot_is_frozen(spot)) {
        TRY(mount_content(mount, spot, true, &bytes));
        TRY(lanes_admit_reader(mount, caller->pid, ino, bytes));
    }
    TRY(memory_for_reading(sizeof(Handle) + (bytes ? g_bytes_get_size(bytes) : 0)));
    *opened = (Opened){.direct = bytes || writes(flags), .keep_cache = spot_is_frozen(spot)};
    if (bytes)
        offer_size(mount, ino, bytes, opened);
    else if (derived && !opened->direct)
        offer_content(mount, spot, ino, opened);
    Handle *handle =
        handles_add(mount->handles, 0, derived ? HANDLE_READ : HANDLE_ORDINARY, ino, caller->pid);
    handle->bytes = g_steal_pointer(&bytes);
    opened->handle = handle->id;
    return 0;
}

static int open_ordinary(Mount *mount, const Caller *caller, const Spot *spot, Ino ino, int flags,
                         Opened *opened)
{
    if (flags & O_TRUNC) {
        TRY(engine_reserve(mount->engine, 0));
        TRY(engine_try(mount->engine, (Change){.op = OP_RESIZE, .node = spot->node->id}));
    }
    if (spot->node->damaged)
        return -EIO;
    const bool direct = unknown_version_needs_direct(mount, ino);
    Handle *handle = handles_add(mount->handles, 0, HANDLE_ORDINARY, ino, caller->pid);
    handle->writes_directly = direct && writes(flags);
    *opened = (Opened){handle->id, .direct = direct};
    return 0;
}

int mount_detach_notes(Mount *mount, const Caller *caller, const Spot *spot)
{
    const Spot directory = spot_at(spot, ROLE_NODE, spot->node->parent);
    if (spot->place.alias)
        return -EROFS;
    TRY(access_removal(mount, caller, &directory, spot->node));
    TRY(edit_detach_notes(mount->engine, &(Writer){.uid = caller->uid, .gid = caller->gid},
                          spot->node));
    return -ESTALE;
}

// Waits, also for the store: the first dump of a build brings its notes, and a program has
// thousands.
static Process *admit_writer(Mount *mount, const Caller *caller)
{
    if (engine_has_notes_due(mount->engine))
        engine_throttle(mount->engine);
    return caller_process(mount, caller);
}

int mount_open(Mount *mount, const Caller *caller, Ino ino, int flags, Opened *opened)
{
    Spot spot;
    TRY(spot_resolve(mount, ino, &spot));
    const bool may_write = spot_is_writable(&spot)
                               ? writes(flags)
                               : spot_takes_dumps(&spot) && opens_like_a_runtime(flags);
    g_autoptr(Process) process =
        spot.node->object && may_write ? admit_writer(mount, caller) : NULL;
    if (process)
        TRY(spot_resolve(mount, ino, &spot));
    if (!process || process->is_gcov_tool)
        TRY(spot_refresh(mount, ino, &spot));
    if (spot_type(&spot) != S_IFREG)
        return -EISDIR;
    const bool dumps = spot.node->object && process && !process->is_gcov_tool;
    if (!spot_is_writable(&spot) && !dumps) {
        // O_RDWR passes, and its writes fail: gcov-tool opens its inputs that way.
        if ((flags & O_ACCMODE) == O_WRONLY || flags & O_TRUNC)
            return -EROFS;
        TRY(access_spot(mount, caller, &spot, access_mask(flags) & ~W_OK));
        return open_to_read(mount, caller, &spot, ino, flags, opened);
    }
    if (spot.node->object && process && spot.role == ROLE_NOTES)
        return mount_detach_notes(mount, caller, &spot);
    if (spot.node->object && process) {
        const int status = open_object_to_write(mount, caller, &spot, ino, flags, process, opened);
        return opens_like_a_runtime(flags) ? refusal_of_dump(mount, caller, ino, NULL, status)
                                           : status;
    }
    TRY(access_spot(mount, caller, &spot, access_mask(flags)));
    return spot.node->object ? open_to_read(mount, caller, &spot, ino, flags, opened)
                             : open_ordinary(mount, caller, &spot, ino, flags, opened);
}

// The files that a program writes for each process, such as gmon.PID, fold into one object in a
// directory named after it. Unlike cp, glibc asks for O_NOFOLLOW.
static bool opens_process_file(const char *name, int flags)
{
    return format_of_process_file(name) && (flags & (O_ACCMODE | O_TRUNC | O_NOFOLLOW | O_EXCL)) ==
                                               (O_WRONLY | O_TRUNC | O_NOFOLLOW);
}

static int create_process_file(Mount *mount, const Caller *caller, const Spot *directory,
                               const Format *format, Process *process, Entry *entry, Opened *opened)
{
    TRY(access_dump(mount, caller, directory->node));
    const char *command = process->writer.command;
    g_autofree char *name =
        g_strconcat(node_name_is_valid(command) ? command : "unknown", "/", format->ending, NULL);
    g_autofree char *path = node_child_path(directory->node, name);
    Spot spot = spot_of_file(directory, NULL);
    TRY(edit_object_at(mount->engine, &process->writer, path, &spot.node));
    TRY(access_dump(mount, caller, spot.node));
    TRY(mount_describe_sized(mount, &spot, 0, entry));
    entry->name_lasts = false;
    const Handle *handle =
        mount_add_writer(mount, &spot, entry->ino, 0, HANDLE_DUMP_AT_CLOSE, process);
    *opened = (Opened){handle->id, .direct = true, .wants_flush = true};
    return 0;
}

static int create(Mount *mount, const Caller *caller, Ino parent, const char *name, mode_t mode,
                  int flags, Entry *entry, Opened *opened)
{
    const bool object = name_is_object(name);
    const bool of_process = opens_process_file(name, flags);
    g_autoptr(Process) process = object || of_process ? admit_writer(mount, caller) : NULL;
    if (object && opens_like_a_runtime(flags) && flags & O_EXCL)
        unknown_version_await(mount, parent, name);
    Spot directory;
    Spot spot;
    const bool dumps = of_process || (object && kind_of_write(process, flags) == HANDLE_DUMP);
    TRY(dumps ? mount_resolve_for_dump(mount, parent, name, &directory)
              : mount_resolve_for_edit(mount, parent, name, &directory));
    if (of_process)
        return create_process_file(mount, caller, &directory, format_of_process_file(name), process,
                                   entry, opened);
    // It may have come since the kernel looked.
    if (mount_find(&directory, name, &spot) && !mount_hides_from(mount, &spot, caller)) {
        TRY(flags & O_EXCL ? -EEXIST : mount_describe(mount, &spot, entry));
        return mount_open(mount, caller, entry->ino, flags, opened);
    }
    TRY(object ? access_dump(mount, caller, directory.node)
               : access_spot(mount, caller, &directory, W_OK | X_OK));
    if (object && !writes(flags))
        return -EINVAL;
    spot = spot_of_file(&directory, node_child(directory.node, name));
    if (object && spot.node && !spot.node->object) // a label's view hides other kinds of file
        return -EEXIST;
    if (!spot.node)
        TRY(edit_make(mount->engine, &(Writer){.uid = caller->uid, .gid = caller->gid},
                      directory.node, name, object ? NODE_OBJECT : NODE_FILE, mode & ALLPERMS, NULL,
                      &spot.node));
    TRY(mount_describe_sized(mount, &spot, 0, entry));
    mount_note_copier(mount, spot.node,
                      flags & O_EXCL && (flags & O_ACCMODE) == O_WRONLY ? caller->pid : 0);
    // Until its first dump is accepted, nobody else finds an object.
    entry->name_lasts = !object;
    return object ? open_object_to_write(mount, caller, &spot, entry->ino, flags, process, opened)
                  : open_ordinary(mount, caller, &spot, entry->ino, flags & ~O_TRUNC, opened);
}

int mount_create(Mount *mount, const Caller *caller, Ino parent, const char *name, mode_t mode,
                 int flags, Entry *entry, Opened *opened)
{
    const int status = create(mount, caller, parent, name, mode, flags, entry, opened);
    const bool dumps =
        (name_is_object(name) && opens_like_a_runtime(flags)) || opens_process_file(name, flags);
    return dumps ? refusal_of_dump(mount, caller, parent, name,
                                   refusal_for_lack_of_room(mount, status))
                 : status;
}
