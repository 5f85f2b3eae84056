#include "fs/mount/fuse_ops.h"

#include <stdio.h>

#define LONG_TIMEOUT 86400.0

// One request, from entering the engine to the reply.
typedef struct {
    fuse_req_t request;
    struct fuse_session *session;
    Engine *engine;
    Mount *mount;
    Caller caller;
} FuseCall;

static bool in_group(const Caller *caller, gid_t group)
{
    gid_t groups[1024];
    const int count = fuse_req_getgroups(caller->request, G_N_ELEMENTS(groups), groups);
    for (int i = 0; i < MIN(count, (int)G_N_ELEMENTS(groups)); i++)
        if (groups[i] == group)
            return true;
    return false;
}

static FuseCall begin(fuse_req_t request)
{
    const Served *served = fuse_req_userdata(request);
    const struct fuse_ctx *context = fuse_req_ctx(request);
    engine_enter(served->engine);
    return (FuseCall){request,
                      served->session,
                      served->engine,
                      served->mount,
                      {context->pid, context->uid, context->gid, in_group, request}};
}

// Leaves the engine. On failure it replies, and returns false.
static bool end(const FuseCall *call, int status)
{
    status = engine_leave(call->engine, status);
    if (status < 0)
        fuse_reply_err(call->request, -status);
    return status == 0;
}

static void end_with_status(const FuseCall *call, int status)
{
    if (end(call, status))
        fuse_reply_err(call->request, 0);
}

static struct fuse_entry_param entry_param(const Entry *entry)
{
    const double name_timeout = entry->name_is_brief ? (double)BRIEF_NAME_US / 1e6 : LONG_TIMEOUT;
    return (struct fuse_entry_param){.ino = entry->ino,
                                     .attr = entry->attributes,
                                     .attr_timeout = entry->attributes_last ? LONG_TIMEOUT : 0,
                                     .entry_timeout = entry->name_lasts ? name_timeout : 0};
}

// Invalidates the inode before a reply is sent. The kernel then gives the attributes in that reply
// to the caller, but does not cache them for others.
static void outdate_replies(const FuseCall *call, Ino ino)
{
    fuse_lowlevel_notify_inval_inode(call->session, ino, -1, 0);
}

static void hand_over_tail(const FuseCall *call, Ino ino, Opened *opened)
{
    g_autoptr(GBytes) tail = g_steal_pointer(&opened->tail);
    if (!tail)
        return;
    // A reply to a writer may be under way, and must not overwrite this size in the kernel.
    if (opened->direct)
        outdate_replies(call, ino);
    struct fuse_bufvec buffers = FUSE_BUFVEC_INIT(g_bytes_get_size(tail));
    buffers.buf[0].mem = (void *)g_bytes_get_data(tail, NULL);
    if (opened->tail_may_block)
        engine_step_out(call->engine);
    fuse_lowlevel_notify_store(call->session, ino, opened->tail_offset, &buffers, 0);
    if (opened->tail_may_block)
        engine_step_in(call->engine);
}

static void end_with_entry(const FuseCall *call, int status, const Entry *entry)
{
    if (!end(call, status))
        return;
    if (entry->size_is_personal)
        outdate_replies(call, entry->ino);
    const struct fuse_entry_param param = entry_param(entry);
    fuse_reply_entry(call->request, &param);
}

static void end_with_attributes(const FuseCall *call, int status, const Entry *entry)
{
    if (end(call, status))
        fuse_reply_attr(call->request, &entry->attributes, entry_param(entry).attr_timeout);
}

// `entry` is set for a creation.
static void end_with_handle(const FuseCall *call, int status, const Opened *opened,
                            const Entry *entry)
{
    bool delivered = end(call, status);
    const struct fuse_file_info file = {.fh = opened->handle,
                                        .direct_io = opened->direct,
                                        .keep_cache = opened->keep_cache,
                                        .noflush = !opened->wants_flush};
    if (delivered && entry) {
        const struct fuse_entry_param param = entry_param(entry);
        delivered = fuse_reply_create(call->request, &param, &file) == 0;
    } else if (delivered) {
        delivered = fuse_reply_open(call->request, &file) == 0;
    }
    if (!delivered && opened->handle) { // no RELEASE will follow
        engine_enter(call->engine);
        mount_release(call->mount, opened->handle);
        engine_leave(call->engine, 0);
    }
}

static void on_init(void *served, struct fuse_conn_info *connection)
{
    (void)served;
    // AUTO_INVAL_DATA costs a GETATTR with each read. With HANDLE_KILLPRIV, we would have to clear
    // the set-id bits ourselves.
    connection->want &= ~(unsigned)(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_HANDLE_KILLPRIV);
    connection->want |= connection->capable & FUSE_CAP_PARALLEL_DIROPS;
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    const FuseCall call = begin(request);
    Entry entry;
    end_with_entry(&call, mount_lookup(call.mount, &call.caller, parent, name, &entry), &entry);
}

static void on_getattr(fuse_req_t request, fuse_ino_t ino, struct fuse_file_info *file)
{
    const FuseCall call = begin(request);
    Entry entry;
    const int status = mount_getattr(call.mount, &call.caller, ino, &entry);
    // A request that names an open file comes from lseek, which needs the kernel to keep the size.
    if (status == 0 && entry.size_is_personal && !file)
        outdate_replies(&call, ino);
    end_with_attributes(&call, status, &entry);
}

static void on_setattr(fuse_req_t request, fuse_ino_t ino, struct stat *given, int fields,
                       struct fuse_file_info *file)
{
    const bool is_now = fields & FUSE_SET_ATTR_MTIME_NOW;
    const int64_t mtime = is_now ? now() : time_of(given->st_mtim);
    const NewAttributes wanted = {
        .mode = fields & FUSE_SET_ATTR_MODE ? &given->st_mode : NULL,
        .uid = fields & FUSE_SET_ATTR_UID ? &given->st_uid : NULL,
        .gid = fields & FUSE_SET_ATTR_GID ? &given->st_gid : NULL,
        .size = fields & FUSE_SET_ATTR_SIZE ? &given->st_size : NULL,
        .mtime = fields & FUSE_SET_ATTR_MTIME ? &mtime : NULL,
        .times_are_now = is_now,
        .handle = file ? file->fh : 0,
    };
    const FuseCall call = begin(request);
    Entry entry;
    end_with_attributes(&call, mount_setattr(call.mount, &call.caller, ino, wanted, &entry),
                        &entry);
}

static void on_access(fuse_req_t request, fuse_ino_t ino, int mask)
{
    const FuseCall call = begin(request);
    end_with_status(&call, mount_access(call.mount, &call.caller, ino, mask));
}

static void on_readlink(fuse_req_t request, fuse_ino_t ino)
{
    const FuseCall call = begin(request);
    g_autofree char *target = NULL;
    if (end(&call, mount_readlink(call.mount, &call.caller, ino, &target)))
        fuse_reply_readlink(request, target);
}

static void on_opendir(fuse_req_t request, fuse_ino_t ino, struct fuse_file_info *file)
{
    (void)file;
    const FuseCall call = begin(request);
    Opened opened = {0};
    end_with_handle(&call, mount_opendir(call.mount, &call.caller, ino, &opened.handle), &opened,
                    NULL);
}

static void on_readdir(fuse_req_t request, fuse_ino_t ino, size_t size, off_t offset,
                       struct fuse_file_info *file)
{
    const FuseCall call = begin(request);
    const GPtrArray *listing = NULL;
    const int status = mount_list(call.mount, ino, file->fh, offset == 0, &listing);
    g_autofree char *reply = g_malloc(size);
    size_t used = 0;
    for (off_t i = MAX(0, offset); status == 0 && i < listing->len; i++) {
        const Listed *listed = listing->pdata[i];
        const struct stat attributes = {.st_ino = listed->ino, .st_mode = listed->type};
        const size_t needed =
            fuse_add_direntry(request, reply + used, size - used, listed->name, &attributes, i + 1);
        if (needed > size - used)
            break;
        used += needed;
    }
    if (end(&call, status))
        fuse_reply_buf(request, reply, used);
}

static void on_open(fuse_req_t request, fuse_ino_t ino, struct fuse_file_info *file)
{
    const FuseCall call = begin(request);
    Opened opened = {0};
    const int status = mount_open(call.mount, &call.caller, ino, file->flags, &opened);
    hand_over_tail(&call, ino, &opened);
    end_with_handle(&call, status, &opened, NULL);
}

static void on_create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                      struct fuse_file_info *file)
{
    const FuseCall call = begin(request);
    Entry entry;
    Opened opened = {0};
    const int status =
        mount_create(call.mount, &call.caller, parent, name, mode, file->flags, &entry, &opened);
    g_bytes_unref(opened.tail); // the entry has the size
    end_with_handle(&call, status, &opened, &entry);
}

static void on_read(fuse_req_t request, fuse_ino_t ino, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    const FuseCall call = begin(request);
    g_autoptr(GBytes) bytes = NULL;
    if (end(&call, mount_read(call.mount, ino, file->fh, (uint64_t)offset, size, &bytes)))
        fuse_reply_buf(request, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

static void on_write(fuse_req_t request, fuse_ino_t ino, const char *data, size_t size,
                     off_t offset, struct fuse_file_info *file)
{
    const FuseCall call = begin(request);
    const Span bytes = {(const uint8_t *)data, size};
    if (end(&call, mount_write(call.mount, &call.caller, ino, file->fh, (uint64_t)offset, bytes)))
        fuse_reply_write(request, size);
}

static void on_flush(fuse_req_t request, fuse_ino_t ino, struct fuse_file_info *file)
{
    (void)ino;
    const FuseCall call = begin(request);
    end_with_status(&call, mount_flush(call.mount, file->fh));
}

static void on_release(fuse_req_t request, fuse_ino_t ino, struct fuse_file_info *file)
{
    (void)ino;
    const FuseCall call = begin(request);
    mount_release(call.mount, file->fh);
    end_with_status(&call, 0);
}

static void on_fsync(fuse_req_t request, fuse_ino_t ino, int data_only, struct fuse_file_info *file)
{
    (void)ino, (void)data_only, (void)file;
    const FuseCall call = begin(request);
    end_with_status(&call, engine_save(call.engine));
}

static void on_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode)
{
    const FuseCall call = begin(request);
    Entry entry;
    end_with_entry(&call, mount_mkdir(call.mount, &call.caller, parent, name, mode, &entry),
                   &entry);
}

static void on_symlink(fuse_req_t request, const char *target, fuse_ino_t parent, const char *name)
{
    const FuseCall call = begin(request);
    Entry entry;
    end_with_entry(&call, mount_symlink(call.mount, &call.caller, parent, name, target, &entry),
                   &entry);
}

static void on_unlink(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    const FuseCall call = begin(request);
    end_with_status(&call, mount_unlink(call.mount, &call.caller, parent, name));
}

static void on_rmdir(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    const FuseCall call = begin(request);
    end_with_status(&call, mount_rmdir(call.mount, &call.caller, parent, name));
}

static void on_rename(fuse_req_t request, fuse_ino_t parent, const char *name,
                      fuse_ino_t new_parent, const char *new_name, unsigned flags)
{
    const FuseCall call = begin(request);
    end_with_status(&call, flags & ~(unsigned)RENAME_NOREPLACE
                               ? -EINVAL
                               : mount_rename(call.mount, &call.caller, parent, name, new_parent,
                                              new_name, !flags));
}

// EPERM is what tools expect from a filesystem without hard links or device files.
static void on_link(fuse_req_t request, fuse_ino_t ino, fuse_ino_t parent, const char *name)
{
    (void)ino, (void)parent, (void)name;
    fuse_reply_err(request, EPERM);
}

static void on_mknod(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                     dev_t device)
{
    (void)parent, (void)name, (void)mode, (void)device;
    fuse_reply_err(request, EPERM);
}

static void on_statfs(fuse_req_t request, fuse_ino_t ino)
{
    (void)ino;
    const Served *served = fuse_req_userdata(request);
    struct statvfs disk;
    if (fstatvfs(engine_home(served->engine)->store, &disk) < 0) {
        fuse_reply_err(request, errno);
        return;
    }
    disk.f_namemax = NODE_NAME_MAX;
    fuse_reply_statfs(request, &disk);
}

// Without getlk and setlk, the kernel handles locks itself, at no round trip.
const struct fuse_lowlevel_ops fuse_ops = {
    .init = on_init,
    .lookup = on_lookup,
    .getattr = on_getattr,
    .setattr = on_setattr,
    .access = on_access,
    .readlink = on_readlink,
    .opendir = on_opendir,
    .readdir = on_readdir,
    .releasedir = on_release,
    .fsyncdir = on_fsync,
    .open = on_open,
    .create = on_create,
    .read = on_read,
    .write = on_write,
    .flush = on_flush,
    .release = on_release,
    .fsync = on_fsync,
    .mkdir = on_mkdir,
    .symlink = on_symlink,
    .unlink = on_unlink,
    .rmdir = on_rmdir,
    .rename = on_rename,
    .link = on_link,
    .mknod = on_mknod,
    .statfs = on_statfs,
};
