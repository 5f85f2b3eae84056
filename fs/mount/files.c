// Reading, writing and closing an open file.
#include "fs/mount/mount_private.h"

#include "fs/engine/edit.h"
#include "fs/engine/intake.h"
#include "fs/mount/module_files.h"
#include "fs/mount/refusals.h"
#include "fs/mount/unknown_versions.h"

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
    TRY(content_read(node->content, engine_state(mount->engine)->blobs, offset, length, data));
    *bytes = g_bytes_new_take(g_steal_pointer(&data), length);
    return 0;
}

// For a handle that went with the worker that crashed.
static bool was_dump(const Mount *mount, Ino ino, HandleId id)
{
    const Node *node = tree_node(engine_tree(mount->engine), inode_node_id(ino));
    return handle_kind(id) == HANDLE_DUMP && !(node && node->content);
}

int mount_read(Mount *mount, Ino ino, HandleId id, uint64_t offset, size_t size, GBytes **bytes)
{
    Handle *handle = handles_find(mount->handles, id);
    if (handle ? handle->path || handle->bytes : was_dump(mount, ino, id)) {
        const Span image = handle ? handle_image(handle) : (Span){NULL, 0};
        *bytes =
            slice(handle && handle->bytes ? span_of_bytes(handle->bytes) : image, offset, size);
        return 0;
    }
    Inode inode;
    TRY(inode_resolve(mount, ino, &inode));
    if (inode.node->content)
        return read_ordinary(mount, inode.node, offset, size, bytes);
    // What a reader saw of the live view went with the worker that crashed.
    if (!inode_is_derived(&inode) || (!inode_is_in_snapshot(&inode) && offset > 0))
        return -EIO;
    if (!handle)
        handle = handles_add(mount->handles, id, HANDLE_READ, ino, 0);
    if (!handle->bytes)
        TRY(mount_content(mount, &inode, true, &handle->bytes));
    *bytes = slice(span_of_bytes(handle->bytes), offset, size);
    return 0;
}

static void reject(Mount *mount, const Handle *handle, const char *cause)
{
    const Writer writer = handle_writer(handle);
    intake_reject(mount->engine, &writer, handle->path, handle_image(handle), cause);
}

// Waits. `image` is the handle's own, or the request's if it has none.
static int take_dump(Mount *mount, const Handle *handle, Span image)
{
    if (!handle->label && handle->process->environment != ENVIRONMENT_KNOWN)
        caller_note_unknown_label(mount, handle->process);
    Writer writer = handle_writer(handle);
    const int status = intake_dump(mount->engine, &writer, handle->path, image);
    if (status != INTAKE_NEEDS_LINKED)
        return status;
    caller_find_linked(mount, handle->process);
    writer = handle_writer(handle);
    return intake_dump(mount->engine, &writer, handle->path, image);
}

Handle *mount_await_handle(Mount *mount, HandleId id)
{
    Handle *handle;
    while ((handle = handles_find(mount->handles, id)) && handle->is_being_taken) {
        handle->is_awaited = true;
        engine_await(mount->engine);
    }
    return handle;
}

static void end_taking(Mount *mount, Handle *handle)
{
    if (handle->is_awaited)
        engine_wake_waiters(mount->engine);
    handle->is_being_taken = handle->is_awaited = false;
}

// Waits.
static int take_image(Mount *mount, Handle *handle, Span image)
{
    const int converted = unknown_version_convert(mount, handle, image);
    if (converted)
        return MIN(converted, 0);
    handle->is_being_taken = true;
    const int status = handle_is_dump(handle)
                           ? take_dump(mount, handle, image)
                           : intake_replace(mount->engine, &handle->process->writer, handle->path,
                                            image, false, 0);
    end_taking(mount, handle);
    handle->is_pending = false;
    if (status == 0)
        handle->process->dumped = now();
    handle->finished = handle_is_dump(handle) && (status == 0 || status == -EINVAL);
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
    handle->is_pending = true;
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
        format_is_complete(bytes, &handle->cursor))
        return take_image(mount, handle, bytes);
    const bool only_a_tail = handle->image && !handle->is_pending && offset > handle->cursor;
    TRY(buffer(mount, handle, offset, bytes));
    const int converted = offset < FORMAT_HEADER_SIZE
                              ? unknown_version_convert(mount, handle, handle_image(handle))
                              : 0;
    if (converted)
        return MIN(converted, 0);
    if (handle->kind == HANDLE_REWRITE ||
        !format_is_complete(handle_image(handle), &handle->cursor))
        return 0;
    handle->is_pending = false;
    return only_a_tail ? 0 : take_image(mount, handle, handle_image(handle));
}

// Runtimes write on after an error, and an image with a piece missing could pass for another build.
static int write_image(Mount *mount, Handle *handle, uint64_t offset, Span bytes)
{
    TRY(handle->error);
    const int status = add_to_image(mount, handle, offset, bytes);
    if (status == 0 || status == -EINVAL || !handle_is_dump(handle))
        return status;
    if (status == -EFBIG)
        reject(mount, handle, "it is larger than the limit of 256 MiB");
    handles_resize_image(mount->handles, handle, 0);
    handle->is_pending = false;
    handle->error = status;
    return refusal_for_lack_of_room(mount, status);
}

static int write_ordinary(Mount *mount, const Inode *inode, uint64_t offset, Span bytes)
{
    Engine *engine = mount->engine;
    if (!inode->node->content)
        return -EIO;
    TRY(content_prepare(inode->node->content, engine_state(engine)->blobs, offset, bytes.size));
    TRY(engine_reserve(engine, bytes.size));
    TRY(engine_try(
        engine,
        (Change){.op = OP_WRITE, .node = inode->node->id, .offset = offset, .data = bytes}));
    engine_throttle(engine);
    return 0;
}

int mount_write(Mount *mount, const Caller *caller, Ino ino, HandleId id, uint64_t offset,
                Span bytes)
{
    Handle *handle = mount_await_handle(mount, id);
    if (handle && handle->kind == HANDLE_MODULES)
        return module_file_write(mount, handle, offset, bytes);
    if (handle && handle->path)
        return write_image(mount, handle, offset, bytes);
    // A dump that was opened before the worker restarted can still arrive whole.
    g_autoptr(Process) process =
        handle_kind(id) == HANDLE_DUMP && offset == 0 ? caller_process(mount, caller) : NULL;
    Inode inode;
    TRY(inode_resolve(mount, ino, &inode));
    if (!inode_is_writable(&inode))
        return -EROFS;
    if (process && inode.node->object)
        return write_image(mount, mount_add_writer(mount, &inode, ino, id, HANDLE_DUMP, process),
                           offset, bytes);
    return write_ordinary(mount, &inode, offset, bytes);
}

int mount_flush(Mount *mount, HandleId id)
{
    Handle *handle = mount_await_handle(mount, id);
    if (!handle || !handle->is_pending || handle->kind == HANDLE_DUMP)
        return 0;
    if (handle->kind == HANDLE_MODULES)
        return module_file_flush(mount, handle);
    if (handle->kind == HANDLE_DUMP_AT_CLOSE)
        return process_is_alive(handle->process) ? take_image(mount, handle, handle_image(handle))
                                                 : 0;
    // Another copy of the descriptor may go on writing, so only the release rejects it.
    g_auto(Counts) counts = {0};
    handle->is_being_taken = true;
    const ParseError error = intake_parse_file(mount->engine, &handle->process->writer,
                                               handle->path, handle_image(handle), &counts);
    end_taking(mount, handle);
    if (error.kind && error.kind != PARSE_UNKNOWN_VERSION)
        return -EINVAL;
    return take_image(mount, handle, handle_image(handle));
}

void mount_release(Mount *mount, HandleId id)
{
    Engine *engine = mount->engine;
    Handle *handle = mount_await_handle(mount, id);
    if (!handle)
        return;
    if (handle->kind == HANDLE_MODULES) {
        module_file_release(mount, handle);
        return;
    }
    if (handle->is_pending && handle->kind == HANDLE_DUMP_AT_CLOSE)
        reject(mount, handle, "its program ended before closing it");
    else if (handle->is_pending)
        take_image(mount, handle, handle_image(handle));
    mount->large_dumps -= handle->large;
    const Ino ino = handle->ino;
    const bool wrote_object = handle->path != NULL;
    handles_remove(mount->handles, handle);

    const Ino first = inode_first_lane(mount, ino);
    const Node *node = tree_node(engine_tree(engine), wrote_object ? inode_node_id(ino) : first);
    if (!node || handles_any_on(mount->handles, ino) || handles_any_on(mount->handles, first))
        return;
    if (node->content && !node->parent)
        engine_apply(engine, (Change){.op = OP_REMOVE, .node = node->id});
    else if (node->object && wrote_object)
        edit_remove_if_empty(engine, node);
}

void mount_abandon_writes(Mount *mount)
{
    g_autoptr(GList) all = handles_all(mount->handles);
    for (const GList *link = all; link; link = link->next) {
        Handle *handle = link->data;
        if (handle->is_pending)
            reject(mount, handle, "the mount ended before it was finished");
        handle->is_pending = false;
        mount_release(mount, handle->id);
    }
}
