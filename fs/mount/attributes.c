// What stat and readlink say, and the content behind the sizes.
#include "fs/mount/mount_private.h"

#include "fs/engine/edit.h"
#include "fs/engine/snapshots.h"
#include "fs/mount/access.h"
#include "fs/mount/indexes.h"
#include "fs/mount/lanes.h"
#include "fs/mount/module_files.h"

int mount_content(Mount *mount, const Inode *inode, bool exact, GBytes **bytes)
{
    const State *state = engine_state(mount->engine);
    if (inode->role == ROLE_NOTES)
        return inode_notes(inode) ? blobs_read(state->blobs, &inode_notes(inode)->file, bytes)
                                  : -ESTALE;
    if (inode->node->damaged)
        return -EIO;
    Ino ino;
    TRY(inode_number(mount, inode, &ino));
    const uint64_t frame = inode_is_in_snapshot(inode) ? 0 : engine_next_frame(mount->engine);
    const bool in_mid_change = frame == state->progress.frame;
    if (mount->rendered.ino == ino && mount->rendered.frame == frame && !in_mid_change) {
        *bytes = g_bytes_ref(mount->rendered.bytes);
        return 0;
    }
    const bool is_index = inode->role == ROLE_INDEX;
    const Choice choice = is_index ? (Choice){0} : inode_choice(inode, exact);
    *bytes = is_index                     ? index_render(mount, inode)
             : choice_has_counts(&choice) ? choice_render(&choice)
                                          : NULL;
    if (!*bytes)
        return -ESTALE;
    if (exact || !view_ties_objects(inode->view)) {
        g_bytes_unref(mount->rendered.bytes);
        mount->rendered.bytes = g_bytes_ref(*bytes);
        mount->rendered.ino = ino;
        mount->rendered.frame = frame;
    }
    return 0;
}

static const char *link_target(const Mount *mount, const Inode *inode)
{
    if (inode->role == ROLE_STORE)
        return mount->store_link;
    if (inode->role == ROLE_NODE)
        return inode->node->target;
    const Snapshot *latest = snapshot_find(engine_state(mount->engine)->snapshots, LATEST_NAME);
    return latest && inode->role == ROLE_LATEST ? latest->name : NULL;
}

static int64_t modified(const Mount *mount, const Inode *inode)
{
    const Snapshot *snapshot =
        state_snapshot_at(engine_state(mount->engine), inode->route.snapshot);
    if (inode->role == ROLE_INDEX)
        return index_modified(mount, inode);
    if (snapshot && inode->node->id == ROOT_ID)
        return snapshot->time;
    if (inode->role == ROLE_NOTES && inode_notes(inode))
        return inode_notes(inode)->compiled;
    const Build *build = inode->route.build ? inode_choice(inode, false).build : NULL;
    return build ? build->last_dump : inode->node->mtime;
}

static bool differs_for_a_reader(const Mount *mount, Ino ino, size_t size)
{
    GBytes *read = handles_bytes_read(mount->handles, ino);
    return read && g_bytes_get_size(read) != size;
}

int mount_describe_sized(Mount *mount, const Inode *inode, size_t size, Entry *entry)
{
    const Node *node = inode->node;
    const mode_t type = inode_type(inode);
    const Node *owner = inode->role > ROLE_NOTES ? engine_tree(mount->engine)->root : node;
    const struct timespec mtime = timespec_of(modified(mount, inode));
    TRY(inode_number(mount, inode, &entry->ino));
    entry->attributes = (struct stat){
        .st_ino = inode_first_lane(mount, entry->ino),
        .st_mode = type | (type == S_IFLNK             ? ACCESSPERMS
                           : inode->role == ROLE_INDEX ? owner->mode & DEFFILEMODE
                                                       : owner->mode),
        .st_nlink = node->parent || node->id == ROOT_ID, // 1 in a directory means "unknown" to find
        .st_uid = owner->uid,
        .st_gid = owner->gid,
        .st_size = (off_t)size,
        .st_blksize = BLOCK_SIZE_SHOWN,
        .st_blocks = (blkcnt_t)((size + S_BLKSIZE - 1) / S_BLKSIZE),
        .st_atim = mtime,
        .st_mtim = mtime,
        .st_ctim = timespec_of(node->ctime),
    };
    // Commands change the live view behind the kernel's back. It may keep names, since a stale one
    // leads to ESTALE and a new lookup.
    entry->attributes_last = inode_is_in_snapshot(inode);
    entry->name_is_brief = false;
    entry->name_lasts =
        inode_is_in_snapshot(inode) || inode->role == ROLE_STORE || inode->role == ROLE_SNAPSHOTS ||
        inode->role == ROLE_LABELS ||
        (inode_is_writable(inode) && inode->role == ROLE_NODE && !inode->route.alias &&
         !inode->route.lane && lanes_large_size(mount, inode) == 0);
    entry->size_is_personal = differs_for_a_reader(mount, entry->ino, size);
    return 0;
}

int mount_describe(Mount *mount, const Inode *inode, Entry *entry)
{
    size_t size = 0;
    if (inode_type(inode) == S_IFLNK) {
        size = link_target(mount, inode) ? strlen(link_target(mount, inode)) : 0;
    } else if (inode->role == ROLE_NOTES) {
        size = inode_notes(inode) ? inode_notes(inode)->size : 0;
    } else if (inode->role == ROLE_NODE && inode->node->content) {
        size = content_size(inode->node->content);
    } else if (inode_type(inode) == S_IFREG && inode_is_derived(inode) && !inode->node->damaged) {
        g_autoptr(GBytes) bytes = NULL;
        TRY(mount_content(mount, inode, false, &bytes));
        size = g_bytes_get_size(bytes);
        lanes_note_size(mount, inode, size);
    }
    return mount_describe_sized(mount, inode, size, entry);
}

static size_t size_through(const Handle *handle)
{
    return handle->bytes ? g_bytes_get_size(handle->bytes) : handle_image(handle).size;
}

// An object that was reset lives on for those who have it open.
static int describe_gone(Mount *mount, const Handle *handle, const Caller *caller, Entry *entry)
{
    *entry =
        (Entry){.ino = handle->ino,
                .size_is_personal = differs_for_a_reader(mount, handle->ino, size_through(handle)),
                .attributes = {.st_ino = inode_first_lane(mount, handle->ino),
                               .st_mode = S_IFREG | 0644,
                               .st_uid = caller->uid,
                               .st_gid = caller->gid,
                               .st_size = (off_t)size_through(handle),
                               .st_blksize = BLOCK_SIZE_SHOWN}};
    return 0;
}

int mount_getattr(Mount *mount, const Caller *caller, Ino ino, Entry *entry)
{
    if (inode_role(ino) == ROLE_MODULE_FILE)
        return module_file_describe(mount, ino, entry);
    Inode inode;
    const int resolved = inode_resolve_lightly(mount, ino, &inode);
    const Handle *handle = handles_held_by(mount->handles, ino, caller->pid);
    if (handle && (handle->path || handle->bytes))
        return resolved < 0 ? describe_gone(mount, handle, caller, entry)
                            : mount_describe_sized(mount, &inode, size_through(handle), entry);
    TRY(resolved);
    TRY(inode_refresh(mount, ino, &inode));
    return inode_is_visible(&inode) ? mount_describe(mount, &inode, entry) : -ESTALE;
}

int mount_readlink(Mount *mount, const Caller *caller, Ino ino, char **target)
{
    Inode inode;
    TRY(inode_resolve(mount, ino, &inode));
    TRY(access_inode(mount, caller, &inode, 0));
    if (inode.node->damaged)
        return -EIO;
    *target = g_strdup(link_target(mount, &inode));
    return *target ? 0 : -ENOENT;
}

static int resize(Mount *mount, const Caller *caller, const Inode *inode, NewAttributes wanted)
{
    const uint64_t size = (uint64_t)*wanted.size;
    if (inode->role == ROLE_NOTES)
        return mount_detach_notes(mount, caller, inode);
    if (inode->node->content) {
        TRY(content_prepare(inode->node->content, engine_state(mount->engine)->blobs, size, 0));
        return engine_try(mount->engine,
                          (Change){.op = OP_RESIZE, .node = inode->node->id, .size = size});
    }
    Handle *handle = handles_find(mount->handles, wanted.handle);
    if (!handle || !handle->path)
        return -EINVAL; // a shortened .gcda file is a damaged one
    if (handle->finished || size == handle_image(handle).size)
        return 0;
    handle->is_pending = true;
    handle->cursor = 0;
    const size_t before = handle_image(handle).size;
    TRY(handles_resize_image(mount->handles, handle, size));
    if (size > before)
        memset(handle->image->data + before, 0, size - before);
    return 0;
}

// The directory under the mount decides at the next start, so it must change too.
static int change_top(const Home *home, mode_t mode, uid_t uid, gid_t gid)
{
    return fchown(home->directory, uid, gid) < 0 || fchmod(home->directory, mode) < 0 ? -errno : 0;
}

int mount_setattr(Mount *mount, const Caller *caller, Ino ino, NewAttributes wanted, Entry *entry)
{
    if (inode_role(ino) == ROLE_MODULE_FILE)
        return module_file_change(mount, ino, wanted, entry);
    mount_await_handle(mount, wanted.handle);
    Inode inode;
    TRY(inode_resolve(mount, ino, &inode));
    if (!inode_is_writable(&inode))
        return -EROFS;
    TRY(access_attributes(mount, caller, &inode, &wanted));
    TRY(engine_reserve(mount->engine, 0));
    if (wanted.size)
        TRY(resize(mount, caller, &inode, wanted));

    const Node *node = inode.node;
    const mode_t mode = wanted.mode ? *wanted.mode & ALLPERMS : node->mode;
    const uid_t uid = wanted.uid ? *wanted.uid : node->uid;
    const gid_t gid = wanted.gid ? *wanted.gid : node->gid;
    if (node->id == ROOT_ID && (mode != node->mode || uid != node->uid || gid != node->gid))
        TRY(change_top(engine_home(mount->engine), mode, uid, gid));
    edit_set_attributes(mount->engine, node, mode, uid, gid,
                        wanted.mtime ? *wanted.mtime : node->mtime);
    // A copy sets the times of an object that its notes may keep out of view.
    const int described = mount_getattr(mount, caller, ino, entry);
    return described == -ESTALE && handles_any_on(mount->handles, ino) &&
                   inode_resolve(mount, ino, &inode) == 0
               ? mount_describe_sized(mount, &inode, 0, entry)
               : described;
}
