#include "fs/mount/module_files.h"

#include "fs/engine/edit.h"
#include "fs/engine/intake.h"
#include "fs/engine/intake_modules.h"
#include "fs/mount/access.h"
#include "fs/mount/mount_private.h"
#include "fs/mount/refusals.h"

static Ino next_ino(Mount *mount)
{
    return (Ino)ROLE_MODULE_FILE << NODE_ID_BITS | inode_node_id(mount->module_files++);
}

static Entry entry_of_closed(Ino ino)
{
    return (Entry){ino, {.st_ino = ino, .st_mode = S_IFREG | 0644, .st_nlink = 1}};
}

bool module_file_find_copied(Mount *mount, const Caller *caller, const Node *directory,
                             const char *name, Entry *entry)
{
    if (!copier_last_made(mount->copiers, caller->pid, directory, name))
        return false;
    *entry = entry_of_closed(next_ino(mount));
    return true;
}

static bool adds_like_a_runtime(int flags)
{
    return (flags & (O_ACCMODE | O_TRUNC)) == O_RDWR || flags & O_APPEND;
}

bool module_file_is_meant(Mount *mount, const Caller *caller, const char *name, int flags)
{
    if ((flags & O_ACCMODE) == O_RDONLY || name_is_object(name))
        return false;
    if (name_is_of_modules(name))
        return true;
    if (flags & O_EXCL || name_is_of_any_profile(name))
        return false;
    g_autofree char *pattern = NULL;
    engine_step_out_briefly(mount->engine);
    environment_read(caller->pid, DUMP_NAME_VARIABLE "=", &pattern);
    const bool fits = pattern && name_fits_dump_pattern(name, pattern);
    engine_step_in(mount->engine);
    return fits;
}

int module_file_describe(const Mount *mount, Ino ino, Entry *entry)
{
    const Handle *handle = handles_any_on(mount->handles, ino);
    if (!handle)
        return -ENOENT;
    *entry = (Entry){.ino = ino,
                     .attributes = {.st_ino = ino,
                                    .st_mode = S_IFREG | handle->modules.mode,
                                    .st_nlink = 1,
                                    .st_uid = handle->process->writer.uid,
                                    .st_gid = handle->process->writer.gid,
                                    .st_size = (off_t)handle_image(handle).size,
                                    .st_blksize = BLOCK_SIZE_SHOWN,
                                    .st_mtim = timespec_of(handle->process->seen)}};
    return 0;
}

int module_file_create(Mount *mount, const Caller *caller, const Inode *directory, const char *name,
                       mode_t mode, int flags, Process *process, Entry *entry, Opened *opened)
{
    TRY(access_dump(mount, caller, directory->node));
    if (strlen(name) > NODE_NAME_MAX)
        return -ENAMETOOLONG;
    const Ino ino = next_ino(mount);
    Handle *handle = handles_add(mount->handles, 0, HANDLE_MODULES, ino, process->writer.pid);
    handle->process = process_ref(process);
    handle->path = node_child_path(directory->node, name);
    if (directory->route.label != NO_LABEL)
        handle->label = g_strdup(labels_name(directory->view->labels, directory->route.label));
    handle->modules.mode = mode & ACCESSPERMS;
    handle->modules.may_be_mapped = (flags & O_ACCMODE) == O_RDWR;
    *opened = (Opened){handle->id, .direct = !handle->modules.may_be_mapped, .wants_flush = true};
    return module_file_describe(mount, ino, entry);
}

int module_file_take_over(Mount *mount, const Caller *caller, const Inode *inode, int flags)
{
    Engine *engine = mount->engine;
    const Node *node = inode->node;
    if (!node->content || !node->parent || !name_is_of_modules(node->name) ||
        !adds_like_a_runtime(flags) || handles_any_on(mount->handles, node->id) ||
        access_dump(mount, caller, node->parent) < 0)
        return 0;
    g_autoptr(GBytes) bytes = NULL;
    if (content_read_all(node->content, engine_state(engine)->blobs, IMAGE_SIZE_MAX, &bytes) < 0)
        return 0;
    g_autofree char *path = node_path(node);
    ParseError error;
    TRY(intake_try_modules(engine, engine_self(engine), path, span_of_bytes(bytes), false, &error));
    if (error.kind)
        return 0;
    engine_apply(engine, (Change){.op = OP_REMOVE, .node = node->id});
    return -ESTALE;
}

// Makes the image that long, with zeros in what is new, and ready for a change from `offset` on.
static int prepare_change(Mount *mount, Handle *handle, uint64_t offset, uint64_t size)
{
    ModuleFileState *state = &handle->modules;
    const Span image = handle_image(handle);
    TRY(handle->error);
    if (offset < state->taken && !state->as_taken && !state->kept_in)
        state->as_taken = g_bytes_new(image.data, state->taken);
    int status = engine_afford(mount->engine, size > image.size ? MIN(size - image.size, MIB) : 0);
    if (status == 0)
        status = handles_resize_image(mount->handles, handle, size);
    if (status == 0 && offset > image.size)
        memset(handle->image->data + image.size, 0, offset - image.size);
    if (status == -EFBIG) {
        const Writer writer = handle_writer(handle);
        intake_reject(mount->engine, &writer, handle->path, image,
                      "it is larger than the limit of 256 MiB");
    }
    handle->is_pending = status == 0;
    return handle->error = refusal_for_lack_of_room(mount, status);
}

int module_file_change(Mount *mount, Ino ino, NewAttributes wanted, Entry *entry)
{
    Handle *handle = (Handle *)handles_any_on(mount->handles, ino);
    if (!handle) {
        *entry = entry_of_closed(ino);
        return wanted.size ? -ENOENT : 0;
    }
    if (wanted.size && (uint64_t)*wanted.size != handle_image(handle).size)
        TRY(prepare_change(mount, handle, (uint64_t)*wanted.size, (uint64_t)*wanted.size));
    return module_file_describe(mount, ino, entry);
}

int module_file_write(Mount *mount, Handle *handle, uint64_t offset, Span bytes)
{
    if (bytes.size == 0)
        return 0;
    TRY(prepare_change(mount, handle, offset, MAX(handle_image(handle).size, offset + bytes.size)));
    memcpy(handle->image->data + offset, bytes.data, bytes.size);
    return 0;
}

// Another writer may have made the file meanwhile. Then this goes after its modules.
static int keep_as_ordinary(Mount *mount, Handle *handle)
{
    Engine *engine = mount->engine;
    ModuleFileState *state = &handle->modules;
    const Span image = handle_image(handle);
    const Writer writer = handle_writer(handle);
    TRY(engine_reserve(engine, image.size));
    Node *node = tree_node(engine_tree(engine), state->kept_in);
    if (!node || !node->content) {
        TRY(edit_node_at(engine, &writer, handle->path, NODE_FILE, &node));
        state->kept_in = node->id;
        state->kept_at = content_size(node->content);
        if (state->kept_at == 0)
            edit_set_attributes(engine, node, state->mode, node->uid, node->gid, node->mtime);
    }
    const Span rest = {image.data + state->taken, image.size - MIN(state->taken, image.size)};
    TRY(content_prepare(node->content, engine_state(engine)->blobs, state->kept_at, rest.size));
    return engine_try(
        engine, (Change){.op = OP_WRITE, .node = node->id, .offset = state->kept_at, .data = rest});
}

// Unless it `is_last`, the chance to take the image, another descriptor may yet complete it.
static int take_modules(Mount *mount, Handle *handle, bool is_last)
{
    Engine *engine = mount->engine;
    ModuleFileState *state = &handle->modules;
    const Span image = handle_image(handle);
    if (!handle->label && handle->process->environment != ENVIRONMENT_KNOWN)
        caller_note_unknown_label(mount, handle->process);
    const Writer writer = handle_writer(handle);
    if (state->kept_in)
        return keep_as_ordinary(mount, handle);
    if (state->as_taken)
        return is_last ? intake_module_growth(engine, &writer, handle->path,
                                              span_of_bytes(state->as_taken), image)
                       : -EAGAIN;

    // A runtime that was killed just before its values has not closed the file itself.
    const bool is_continuous =
        state->may_be_mapped && !is_last && process_is_alive(handle->process);
    const Span rest = {image.size ? image.data + state->taken : NULL, image.size - state->taken};
    ParseError error;
    TRY(intake_try_modules(engine, &writer, handle->path, rest, is_continuous, &error));
    if (!error.kind) {
        state->taken = image.size;
        return 0;
    }
    if (!name_is_of_modules(handle->path) && !modules_recognise(rest))
        return keep_as_ordinary(mount, handle);
    if (!is_last && error.kind != PARSE_UNMERGEABLE)
        return -EBADMSG;
    const int status = intake_refuse_modules(engine, &writer, handle->path, rest, error);
    return status == INTAKE_UNMERGEABLE ? keep_as_ordinary(mount, handle) : status;
}

int module_file_flush(Mount *mount, Handle *handle)
{
    const int status = take_modules(mount, handle, false);
    handle->is_pending = status < 0 && status != -EINVAL;
    return status == -EAGAIN ? 0 : status == -EBADMSG ? -EINVAL : status;
}

void module_file_release(Mount *mount, Handle *handle)
{
    if (handle->is_pending)
        refusal_for_lack_of_room(mount, take_modules(mount, handle, true));
    handles_resize_image(mount->handles, handle, 0);
    handles_remove(mount->handles, handle);
}
