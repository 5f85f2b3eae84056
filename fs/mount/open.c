// Opening and creating files. The flags of an open tell a dump from a read or a copy.
#include "fs/mount/mount_private.h"

#include "fs/base/memory.h"
#include "fs/engine/edit.h"
#include "fs/engine/intake.h"
#include "fs/mount/access.h"
#include "fs/mount/compilers.h"
#include "fs/mount/indexes.h"
#include "fs/mount/lanes.h"
#include "fs/mount/module_files.h"
#include "fs/mount/refusals.h"
#include "fs/mount/unknown_versions.h"
#include "merge/base/names.h"
#include "merge/formats/modules.h"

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

Handle *mount_add_writer(Mount *mount, const Inode *inode, Ino ino, HandleId id, HandleKind kind,
                         Process *process)
{
    Handle *handle = handles_add(mount->handles, id, kind, ino, process->writer.pid);
    handle->process = process_ref(process);
    handle->path = inode->route.alias ? g_strdup(inode->route.alias) : node_path(inode->node);
    if (inode->route.label != NO_LABEL)
        handle->label = g_strdup(labels_name(inode->view->labels, inode->route.label));
    handle->is_pending = handle_is_dump(handle);
    handle->large = lanes_large_size(mount, inode) > 0;
    mount->large_dumps += handle->large;
    return handle;
}

static int open_object_to_write(Mount *mount, const Caller *caller, const Inode *inode, Ino ino,
                                int flags, Process *process, Opened *opened)
{
    const HandleKind kind = kind_of_write(process, flags);
    TRY(access_dump(mount, caller, inode->node));
    TRY(refusal_for_lack_of_room(mount, engine_afford(mount->engine, 0)));
    if (kind != HANDLE_DUMP && node_has_builds(inode->node)) {
        const Inode directory = inode_at(inode, ROLE_NODE, inode->node->parent);
        TRY(access_removal(mount, caller, &directory, inode->node));
    }
    g_autoptr(GBytes) counts = NULL;
    if (kind == HANDLE_REWRITE && inode_is_visible(inode))
        TRY(mount_content(mount, inode, true, &counts));
    Handle *handle = mount_add_writer(mount, inode, ino, 0, kind, process);
    handle->bytes = g_steal_pointer(&counts);
    *opened = (Opened){handle->id, .direct = true, .keep_cache = kind == HANDLE_DUMP,
                       .wants_flush = kind != HANDLE_DUMP};
    return 0;
}

// Profiles are read whole, so the first open of one in a snapshot brings the kernel its content.
// That saves the reads, which are most of the requests.
static void offer_content(Mount *mount, const Inode *inode, Ino ino, Opened *opened)
{
    if (g_hash_table_contains(mount->offered, &ino) || handles_any_on(mount->handles, ino))
        return;
    if (g_hash_table_size(mount->offered) == OFFERED_MAX)
        g_hash_table_remove_all(mount->offered);
    g_hash_table_add(mount->offered, g_memdup2(&ino, sizeof ino));
    mount_content(mount, inode, true, &opened->tail); // if that fails, so will the read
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

static int open_to_read(Mount *mount, const Caller *caller, const Inode *inode, Ino ino, int flags,
                        Opened *opened)
{
    if (!inode_is_visible(inode))
        return -ESTALE;
    if (inode->node->damaged)
        return -EIO;
    g_autoptr(GBytes) bytes = NULL;
    const bool derived = inode_is_derived(inode);
    if (derived && !inode_is_in_snapshot(inode)) {
        TRY(mount_content(mount, inode, true, &bytes));
        TRY(lanes_admit_reader(mount, caller->pid, ino, &bytes));
    }
    TRY(memory_for_reading(sizeof(Handle) + (bytes ? g_bytes_get_size(bytes) : 0)));
    *opened = (Opened){.direct = bytes || writes(flags), .keep_cache = inode_is_in_snapshot(inode)};
    if (bytes)
        offer_size(mount, ino, bytes, opened);
    else if (derived && !opened->direct)
        offer_content(mount, inode, ino, opened);
    Handle *handle =
        handles_add(mount->handles, 0, derived ? HANDLE_READ : HANDLE_ORDINARY, ino, caller->pid);
    handle->bytes = g_steal_pointer(&bytes);
    opened->handle = handle->id;
    compilers_note_open(mount, caller, inode);
    return 0;
}

static int open_ordinary(Mount *mount, const Caller *caller, const Inode *inode, Ino ino, int flags,
                         Opened *opened)
{
    if (flags & O_TRUNC) {
        TRY(engine_reserve(mount->engine, 0));
        TRY(engine_try(mount->engine, (Change){.op = OP_RESIZE, .node = inode->node->id}));
    }
    if (inode->node->damaged)
        return -EIO;
    const bool direct = unknown_version_needs_direct(mount, ino);
    Handle *handle = handles_add(mount->handles, 0, HANDLE_ORDINARY, ino, caller->pid);
    handle->writes_directly = direct && writes(flags);
    *opened = (Opened){handle->id, .direct = direct};
    return 0;
}

int mount_detach_notes(Mount *mount, const Caller *caller, const Inode *inode)
{
    const Inode directory = inode_at(inode, ROLE_NODE, inode->node->parent);
    if (inode->route.alias)
        return -EROFS;
    TRY(access_removal(mount, caller, &directory, inode->node));
    TRY(edit_detach_notes(mount->engine, &(Writer){.uid = caller->uid, .gid = caller->gid},
                          inode->node));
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
    if (inode_role(ino) == ROLE_MODULE_FILE) // The kernel's second try creates the file.
        copier_forget_name(mount->copiers, caller->pid);
    Inode inode;
    TRY(inode_resolve(mount, ino, &inode));
    const bool may_write = inode_is_writable(&inode)
                               ? writes(flags)
                               : inode_takes_dumps(&inode) && opens_like_a_runtime(flags);
    g_autoptr(Process) process =
        inode.node->object && may_write ? admit_writer(mount, caller) : NULL;
    if (process)
        TRY(inode_resolve(mount, ino, &inode));
    if (!process || process->is_gcov_tool)
        TRY(inode_refresh(mount, ino, &inode));
    if (inode_type(&inode) != S_IFREG)
        return -EISDIR;
    if (inode.role == ROLE_INDEX && writes(flags))
        return index_detach(mount, caller, &inode, !(flags & O_TRUNC));
    const bool dumps = inode.node->object && process && !process->is_gcov_tool;
    if (!inode_is_writable(&inode) && !dumps) {
        // O_RDWR passes, and its writes fail: gcov-tool opens its inputs that way.
        if ((flags & O_ACCMODE) == O_WRONLY || flags & O_TRUNC)
            return -EROFS;
        TRY(access_inode(mount, caller, &inode, access_mask(flags) & ~W_OK));
        return open_to_read(mount, caller, &inode, ino, flags, opened);
    }
    if (inode.node->object && process && inode.role == ROLE_NOTES)
        return mount_detach_notes(mount, caller, &inode);
    if (inode.node->object && process) {
        const int status = open_object_to_write(mount, caller, &inode, ino, flags, process, opened);
        return opens_like_a_runtime(flags) ? refusal_of_dump(mount, caller, ino, NULL, status)
                                           : status;
    }
    TRY(access_inode(mount, caller, &inode, access_mask(flags)));
    TRY(module_file_take_over(mount, caller, &inode, flags));
    return inode.node->object ? open_to_read(mount, caller, &inode, ino, flags, opened)
                              : open_ordinary(mount, caller, &inode, ino, flags, opened);
}

// The files that a program writes for each process, such as gmon.PID, fold into one object in a
// directory named after it. Unlike cp, glibc asks for O_NOFOLLOW.
static bool opens_process_file(const char *name, int flags)
{
    return format_of_process_file(name) && (flags & (O_ACCMODE | O_TRUNC | O_NOFOLLOW | O_EXCL)) ==
                                               (O_WRONLY | O_TRUNC | O_NOFOLLOW);
}

static int create_process_file(Mount *mount, const Caller *caller, const Inode *directory,
                               const Format *format, Process *process, Entry *entry, Opened *opened)
{
    TRY(access_dump(mount, caller, directory->node));
    const char *command = process->writer.command;
    g_autofree char *name =
        g_strconcat(node_name_is_valid(command) ? command : "unknown", "/", format->ending, NULL);
    g_autofree char *path = node_child_path(directory->node, name);
    Inode inode = inode_of_file(directory, NULL);
    TRY(edit_object_at(mount->engine, &process->writer, path, &inode.node));
    TRY(access_dump(mount, caller, inode.node));
    TRY(mount_describe_sized(mount, &inode, 0, entry));
    entry->name_lasts = false;
    const Handle *handle =
        mount_add_writer(mount, &inode, entry->ino, 0, HANDLE_DUMP_AT_CLOSE, process);
    *opened = (Opened){handle->id, .direct = true, .wants_flush = true};
    return 0;
}

static int create(Mount *mount, const Caller *caller, Ino parent, const char *name, mode_t mode,
                  int flags, Entry *entry, Opened *opened)
{
    const bool object = name_is_object(name);
    const bool of_process = opens_process_file(name, flags);
    const bool of_modules = !of_process && module_file_is_meant(mount, caller, name, flags);
    g_autoptr(Process) process =
        object || of_process || of_modules ? admit_writer(mount, caller) : NULL;
    if (of_modules)
        caller_find_binaries(mount, process);
    if (object && opens_like_a_runtime(flags) && flags & O_EXCL)
        unknown_version_await(mount, parent, name);
    Inode directory;
    Inode inode;
    const bool dumps =
        of_process || of_modules || (object && kind_of_write(process, flags) == HANDLE_DUMP);
    TRY(dumps ? mount_resolve_for_dump(mount, parent, name, &directory)
              : mount_resolve_for_edit(mount, parent, name, &directory));
    if (of_process)
        return create_process_file(mount, caller, &directory, format_of_process_file(name), process,
                                   entry, opened);
    // It may have come since the kernel looked.
    if (mount_find(&directory, name, &inode) && !mount_hides_from(mount, &inode, caller)) {
        TRY(flags & O_EXCL ? -EEXIST : mount_describe(mount, &inode, entry));
        return mount_open(mount, caller, entry->ino, flags, opened);
    }
    copiers_note_name(mount->copiers, caller->pid, directory.node, name, flags);
    if (of_modules)
        return module_file_create(mount, caller, &directory, name, mode, flags, process, entry,
                                  opened);
    TRY(object ? access_dump(mount, caller, directory.node)
               : access_inode(mount, caller, &directory, W_OK | X_OK));
    if (object && !writes(flags))
        return -EINVAL;
    inode = inode_of_file(&directory, node_child(directory.node, name));
    if (object && inode.node && !inode.node->object) // a label's view hides other kinds of file
        return -EEXIST;
    if (!inode.node)
        TRY(edit_make(mount->engine, &(Writer){.uid = caller->uid, .gid = caller->gid},
                      directory.node, name, object ? NODE_OBJECT : NODE_FILE, mode & ALLPERMS, NULL,
                      &inode.node));
    TRY(mount_describe_sized(mount, &inode, 0, entry));
    copiers_note_node(mount->copiers, caller->pid, inode.node, flags);
    // Until its first dump is accepted, nobody else finds an object.
    entry->name_lasts = !object;
    return object ? open_object_to_write(mount, caller, &inode, entry->ino, flags, process, opened)
                  : open_ordinary(mount, caller, &inode, entry->ino, flags & ~O_TRUNC, opened);
}

int mount_create(Mount *mount, const Caller *caller, Ino parent, const char *name, mode_t mode,
                 int flags, Entry *entry, Opened *opened)
{
    const int status = create(mount, caller, parent, name, mode, flags, entry, opened);
    const bool dumps = (name_is_object(name) && opens_like_a_runtime(flags)) ||
                       opens_process_file(name, flags) || name_is_of_modules(name);
    return dumps ? refusal_of_dump(mount, caller, parent, name,
                                   refusal_for_lack_of_room(mount, status))
                 : status;
}
