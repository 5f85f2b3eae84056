// Opening, reading, writing and closing. The flags of an open tell a dump from a read or a copy.
#include "fs/mount/mount_private.h"

#include "fs/base/memory.h"
#include "fs/engine/edit.h"
#include "fs/engine/intake.h"
#include "fs/engine/saver.h"
#include "fs/mount/access.h"
#include "fs/mount/lanes.h"
#include "merge/names.h"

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

static HandleKind kind_of_write(const Process *process, int flags)
{
    if ((flags & O_ACCMODE) != O_RDWR || flags & O_TRUNC)
        return HANDLE_REPLACE;
    // Up to GCC 12 it opens its inputs as a runtime opens a dump.
    const char *command = process->writer.command;
    return command && strstr(command, "gcov-tool") ? HANDLE_REWRITE : HANDLE_DUMP;
}

static bool is_dump(HandleKind kind)
{
    return kind == HANDLE_DUMP || kind == HANDLE_GMON;
}

// Takes the process. The handle goes by path, so a reset meanwhile does not lose the dump.
static Handle *add_writer(Mount *mount, const Spot *spot, Ino ino, HandleId id, HandleKind kind,
                          Process *process)
{
    Handle *handle = handles_add(mount->handles, id, kind, ino, process->writer.pid);
    handle->process = process;
    handle->path = spot->place.alias ? g_strdup(spot->place.alias) : node_path(spot->node);
    handle->unsettled = is_dump(kind);
    handle->large = lanes_apply(spot);
    mount->large_dumps += handle->large;
    return handle;
}

static int open_object_to_write(Mount *mount, const Caller *caller, const Spot *spot, Ino ino,
                                int flags, Opened *opened)
{
    g_autoptr(Process) process = mount_process(mount, caller);
    const HandleKind kind = kind_of_write(process, flags);
    TRY(access_top(mount, caller, W_OK));
    TRY(intake_note_refusal(mount->engine, engine_afford(mount->engine, 0)));
    if (kind != HANDLE_DUMP && node_has_builds(spot->node)) {
        const Spot directory = spot_at(spot, ROLE_NODE, spot->node->parent);
        TRY(access_removal(mount, caller, &directory, spot->node));
    }
    g_autoptr(GBytes) counts = NULL;
    if (kind == HANDLE_REWRITE && spot_is_visible(spot))
        TRY(mount_content(mount, spot, true, &counts));
    Handle *handle = add_writer(mount, spot, ino, 0, kind, g_steal_pointer(&process));
    handle->bytes = g_steal_pointer(&counts);
    *opened = (Opened){handle->id, .direct = true, .wants_flush = kind != HANDLE_DUMP};
    return 0;
}

// Profiles are read whole, so the first open of a frozen one brings the kernel its content. That
// saves the reads, which are most of the requests.
static GBytes *content_to_offer(Mount *mount, const Spot *spot, Ino ino)
{
    if (g_hash_table_contains(mount->offered, &ino) || handles_any_on(mount->handles, ino))
        return NULL;
    if (g_hash_table_size(mount->offered) == OFFERED_MAX)
        g_hash_table_remove_all(mount->offered);
    g_hash_table_add(mount->offered, g_memdup2(&ino, sizeof ino));
    GBytes *content = NULL;
    return mount_content(mount, spot, true, &content) == 0 ? content : NULL;
}

static int open_to_read(Mount *mount, const Caller *caller, const Spot *spot, Ino ino, int flags,
                        Opened *opened)
{
    spot_refresh(mount, spot);
    if (!spot_is_visible(spot))
        return -ESTALE;
    if (spot->node->damaged)
        return -EIO;
    g_autoptr(GBytes) bytes = NULL;
    const bool derived = spot->node->object != NULL;
    if (derived && !spot_is_frozen(spot))
        TRY(mount_content(mount, spot, true, &bytes));
    TRY(memory_for_reading(sizeof(Handle) + (bytes ? g_bytes_get_size(bytes) : 0)));
    GBytes *content =
        derived && !bytes && !writes(flags) ? content_to_offer(mount, spot, ino) : NULL;
    Handle *handle =
        handles_add(mount->handles, 0, derived ? HANDLE_READ : HANDLE_ORDINARY, ino, caller->pid);
    *opened = (Opened){handle->id, .direct = bytes || writes(flags),
                       .keep_cache = spot_is_frozen(spot), .content = content};
    handle->bytes = g_steal_pointer(&bytes);
    return 0;
}

static int open_ordinary(Mount *mount, const Caller *caller, const Spot *spot, Ino ino, int flags,
                         Opened *opened)
{
    if (flags & O_TRUNC) {
        TRY(engine_reserve(mount->engine, 0));
        TRY(engine_apply(mount->engine, (Change){.op = OP_RESIZE, .node = spot->node->id}));
    }
    if (spot->node->damaged)
        return -EIO;
    *opened = (Opened){handles_add(mount->handles, 0, HANDLE_ORDINARY, ino, caller->pid)->id};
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

// The first dump of a build brings its notes, and a program has thousands of them.
static void await_room_for_notes(const Mount *mount, int flags)
{
    if (writes(flags) && saver_has_notes_due(mount->engine->saver))
        saver_throttle(mount->engine->saver);
}

int mount_open(Mount *mount, const Caller *caller, Ino ino, int flags, Opened *opened)
{
    await_room_for_notes(mount, flags);
    Spot spot;
    TRY(spot_resolve(mount, ino, &spot));
    if (spot_type(&spot) != S_IFREG)
        return -EISDIR;
    if (!spot_is_writable(&spot)) {
        // O_RDWR passes, and its writes fail: gcov-tool opens its inputs that way.
        if ((flags & O_ACCMODE) == O_WRONLY || flags & O_TRUNC)
            return -EROFS;
        TRY(access_spot(mount, caller, &spot, access_mask(flags) & ~W_OK));
        return open_to_read(mount, caller, &spot, ino, flags, opened);
    }
    if (spot.node->object && writes(flags))
        return spot.role == ROLE_NOTES
                   ? mount_detach_notes(mount, caller, &spot)
                   : open_object_to_write(mount, caller, &spot, ino, flags, opened);
    TRY(access_spot(mount, caller, &spot, access_mask(flags)));
    return spot.node->object ? open_to_read(mount, caller, &spot, ino, flags, opened)
                             : open_ordinary(mount, caller, &spot, ino, flags, opened);
}

// The gmon.PID files of a program fold into PROGRAM/gmon.out. Unlike cp, glibc asks for O_NOFOLLOW.
static bool opens_gmon_dump(const char *name, int flags)
{
    return name_is_gmon_dump(name) && (flags & (O_ACCMODE | O_TRUNC | O_NOFOLLOW | O_EXCL)) ==
                                          (O_WRONLY | O_TRUNC | O_NOFOLLOW);
}

static int create_gmon_dump(Mount *mount, const Caller *caller, const Spot *directory, Entry *entry,
                            Opened *opened)
{
    TRY(access_top(mount, caller, W_OK));
    g_autoptr(Process) process = mount_process(mount, caller);
    const char *command = process->writer.command;
    g_autofree char *name =
        g_strconcat(node_name_is_valid(command) ? command : "unknown", "/" GMON_NAME, NULL);
    g_autofree char *path = node_child_path(directory->node, name);
    Spot spot = {LIVE_PLACE, ROLE_NODE, directory->view, NULL};
    TRY(edit_object_at(mount->engine, &process->writer, path, &spot.node));
    TRY(mount_describe_sized(mount, &spot, 0, entry));
    entry->name_lasts = false;
    const Handle *handle =
        add_writer(mount, &spot, entry->ino, 0, HANDLE_GMON, g_steal_pointer(&process));
    *opened = (Opened){handle->id, .direct = true, .wants_flush = true};
    return 0;
}

static int create(Mount *mount, const Caller *caller, Ino parent, const char *name, mode_t mode,
                  int flags, Entry *entry, Opened *opened)
{
    Spot directory;
    Spot spot;
    TRY(mount_resolve_for_edit(mount, parent, name, &directory));
    if (opens_gmon_dump(name, flags))
        return create_gmon_dump(mount, caller, &directory, entry, opened);
    // It may have come since the kernel looked.
    if (mount_find(mount, &directory, name, &spot) && !mount_hides_from(&spot, caller)) {
        TRY(flags & O_EXCL ? -EEXIST : mount_describe(mount, &spot, entry));
        return mount_open(mount, caller, entry->ino, flags, opened);
    }
    const bool object = name_is_object(name);
    TRY(object ? access_top(mount, caller, W_OK)
               : access_spot(mount, caller, &directory, W_OK | X_OK));
    if (object && !writes(flags))
        return -EINVAL;
    spot = (Spot){LIVE_PLACE, ROLE_NODE, directory.view, node_child(directory.node, name)};
    if (!spot.node)
        TRY(edit_make(mount->engine, &(Writer){.uid = caller->uid, .gid = caller->gid},
                      directory.node, name, object ? NODE_OBJECT : NODE_FILE, mode & ALLPERMS, NULL,
                      &spot.node));
    TRY(mount_describe_sized(mount, &spot, 0, entry));
    spot.node->copied_by = flags & O_EXCL && (flags & O_ACCMODE) == O_WRONLY ? caller->pid : 0;
    // Until its first dump is accepted, nobody else finds an object.
    entry->name_lasts = !object;
    const Ino ino = entry->ino;
    return object ? open_object_to_write(mount, caller, &spot, ino, flags, opened)
                  : open_ordinary(mount, caller, &spot, ino, flags & ~O_TRUNC, opened);
}

int mount_create(Mount *mount, const Caller *caller, Ino parent, const char *name, mode_t mode,
                 int flags, Entry *entry, Opened *opened)
{
    await_room_for_notes(mount, flags);
    const int status = create(mount, caller, parent, name, mode, flags, entry, opened);
    const bool dumps = name_is_object(name) && (flags & O_ACCMODE) == O_RDWR;
    return dumps || opens_gmon_dump(name, flags) ? intake_note_refusal(mount->engine, status)
                                                 : status;
}

static GBytes *slice(Span whole, uint64_t offset, size_t size)
{
    return offset < whole.size ? g_bytes_new(whole.data + offset, MIN(size, whole.size - offset))
                               : g_bytes_new(NULL, 0);
}

static int read_ordinary(Mount *mount, const Node *node, uint64_t offset, size_t size,
                         GBytes **bytes)
{
    const uint64_t end = content_size(node->content);
    const size_t length = offset < end ? MIN(size, end - offset) : 0;
    g_autofree uint8_t *data = g_malloc(length);
    TRY(content_read(node->content, mount->engine->state.blobs, offset, length, data));
    *bytes = g_bytes_new_take(g_steal_pointer(&data), length);
    return 0;
}

int mount_read(Mount *mount, Ino ino, HandleId id, uint64_t offset, size_t size, GBytes **bytes)
{
    Handle *handle = handles_find(mount->handles, id);
    if (handle_kind(id) == HANDLE_DUMP || (handle && (handle->path || handle->bytes))) {
        const Span image = handle ? handle_image(handle) : (Span){NULL, 0};
        *bytes =
            slice(handle && handle->bytes ? span_of_bytes(handle->bytes) : image, offset, size);
        return 0;
    }
    Spot spot;
    TRY(spot_resolve(mount, ino, &spot));
    if (spot.node->content)
        return read_ordinary(mount, spot.node, offset, size, bytes);
    // What a reader saw of the live view went with the worker that crashed.
    if (!spot.node->object || (!spot_is_frozen(&spot) && offset > 0))
        return -EIO;
    if (!handle)
        handle = handles_add(mount->handles, id, HANDLE_READ, ino, 0);
    if (!handle->bytes)
        TRY(mount_content(mount, &spot, true, &handle->bytes));
    *bytes = slice(span_of_bytes(handle->bytes), offset, size);
    return 0;
}

static int take_image(Mount *mount, Handle *handle, Span image)
{
    Writer *writer = &handle->process->writer;
    const int status = is_dump(handle->kind)
                           ? intake_dump(mount->engine, writer, handle->path, image)
                           : intake_replace(mount->engine, writer, handle->path, image, false, 0);
    handle->unsettled = false;
    if (status == 0)
        handle->process->dumped = now();
    handle->finished = is_dump(handle->kind) && (status == 0 || status == -EINVAL);
    if (handle->finished)
        handles_resize_image(mount->handles, handle, 0);
    return status;
}

static int buffer(Mount *mount, Handle *handle, uint64_t offset, Span bytes)
{
    if (handle->bytes) { // gcov-tool begins to write
        g_autoptr(GBytes) old = g_steal_pointer(&handle->bytes);
        TRY(handles_resize_image(mount->handles, handle, g_bytes_get_size(old)));
        memcpy(handle->image->data, g_bytes_get_data(old, NULL), handle->image->len);
    }
    const size_t length = handle_image(handle).size;
    handle->unsettled = true;
    if (offset > length)
        return -EINVAL; // no profile has a hole
    TRY(engine_afford(mount->engine, bytes.size));
    TRY(handles_resize_image(mount->handles, handle, MAX(length, offset + bytes.size)));
    memcpy(handle->image->data + offset, bytes.data, bytes.size);
    if (offset < length)
        handle->cursor = 0;
    return 0;
}

// RELEASE comes too late to promise anything, so the write that completes an image commits it.
static int add_to_image(Mount *mount, Handle *handle, uint64_t offset, Span bytes)
{
    if (handle->finished || bytes.size == 0)
        return 0;
    if (handle->kind == HANDLE_DUMP && !handle->image && offset == 0 &&
        dump_is_complete(bytes, &handle->cursor))
        return take_image(mount, handle, bytes);
    const bool only_a_tail = handle->image && !handle->unsettled && offset > handle->cursor;
    TRY(buffer(mount, handle, offset, bytes));
    if (handle->kind == HANDLE_REWRITE || !dump_is_complete(handle_image(handle), &handle->cursor))
        return 0;
    handle->unsettled = false;
    return only_a_tail ? 0 : take_image(mount, handle, handle_image(handle));
}

// Runtimes write on after an error, and an image with a piece missing could pass for another build.
static int write_image(Mount *mount, Handle *handle, uint64_t offset, Span bytes)
{
    TRY(handle->error);
    const int status = add_to_image(mount, handle, offset, bytes);
    if (status == 0 || status == -EINVAL || !is_dump(handle->kind))
        return status;
    if (status == -EFBIG)
        intake_reject(mount->engine, &handle->process->writer, handle->path, handle_image(handle),
                      "it is larger than the limit of 256 MiB");
    handles_resize_image(mount->handles, handle, 0);
    handle->unsettled = false;
    handle->error = status;
    return intake_note_refusal(mount->engine, status);
}

static int write_ordinary(Mount *mount, const Spot *spot, uint64_t offset, Span bytes)
{
    Engine *engine = mount->engine;
    if (!spot->node->content)
        return -EIO;
    TRY(content_prepare(spot->node->content, engine->state.blobs, offset, bytes.size));
    TRY(engine_reserve(engine, bytes.size));
    TRY(engine_apply(
        engine, (Change){.op = OP_WRITE, .node = spot->node->id, .number = offset, .data = bytes}));
    saver_throttle(engine->saver);
    return 0;
}

int mount_write(Mount *mount, const Caller *caller, Ino ino, HandleId id, uint64_t offset,
                Span bytes)
{
    Handle *handle = handles_find(mount->handles, id);
    if (handle && handle->path)
        return write_image(mount, handle, offset, bytes);
    Spot spot;
    TRY(spot_resolve(mount, ino, &spot));
    if (!spot_is_writable(&spot))
        return -EROFS;
    // A dump that was opened before the worker restarted can still arrive whole.
    if (handle_kind(id) == HANDLE_DUMP && offset == 0 && spot.node->object)
        return write_image(
            mount, add_writer(mount, &spot, ino, id, HANDLE_DUMP, mount_process(mount, caller)),
            offset, bytes);
    return write_ordinary(mount, &spot, offset, bytes);
}

int mount_flush(Mount *mount, HandleId id)
{
    Handle *handle = handles_find(mount->handles, id);
    if (!handle || !handle->unsettled || handle->kind == HANDLE_DUMP)
        return 0;
    if (handle->kind == HANDLE_GMON)
        return process_is_alive(handle->process) ? take_image(mount, handle, handle_image(handle))
                                                 : 0;
    // Another copy of the descriptor may go on writing, so only the release rejects it.
    if (dump_parse(&mount->engine->state.scratch, handle_image(handle)).kind)
        return -EINVAL;
    return take_image(mount, handle, handle_image(handle));
}

void mount_release(Mount *mount, HandleId id)
{
    Engine *engine = mount->engine;
    Handle *handle = handles_find(mount->handles, id);
    if (!handle)
        return;
    if (handle->unsettled && handle->kind == HANDLE_GMON)
        intake_reject(engine, &handle->process->writer, handle->path, handle_image(handle),
                      "its program ended before closing it");
    else if (handle->unsettled)
        take_image(mount, handle, handle_image(handle));
    mount->large_dumps -= handle->large;
    const Ino ino = handle->ino;
    const bool wrote_object = handle->path != NULL;
    handles_remove(mount->handles, handle);

    const Node *node = tree_node(engine_tree(engine), ino);
    if (!node || handles_any_on(mount->handles, ino))
        return;
    if (node->content && !node->parent)
        engine_apply(engine, (Change){.op = OP_REMOVE, .node = node->id});
    else if (node->object && wrote_object)
        edit_remove_if_blank(engine, node);
}
