// What stat and readlink say, and the content behind the sizes.
#include "fs/mount/mount_private.h"

#include "fs/engine/edit.h"
#include "fs/engine/snapshots.h"
#include "fs/mount/access.h"
#include "fs/mount/lanes.h"

// stdio writes a dump in pieces of this size, up to 8192 bytes, and each is a round trip.
enum { BLOCK_SIZE_SHOWN = 128 * 1024 };

int mount_content(Mount *mount, const Spot *spot, bool exact, GBytes **bytes)
{
    const State *state = engine_state(mount->engine);
    if (spot->role == ROLE_NOTES)
        return spot_notes(spot) ? blobs_read(state->blobs, &spot_notes(spot)->file, bytes)
                                : -ESTALE;
    if (spot->node->damaged)
        return -EIO;
    Ino ino;
    TRY(spot_ino(mount, spot, &ino));
    const uint64_t frame = spot_is_frozen(spot) ? 0 : engine_next_frame(mount->engine);
    const bool in_mid_change = frame == state->progress.frame;
    if (mount->rendered.ino == ino && mount->rendered.frame == frame && !in_mid_change) {
        *bytes = g_bytes_ref(mount->rendered.bytes);
        return 0;
    }
    const Choice choice = spot_choice(spot, exact);
    if (!choice_has_counts(&choice))
        return -ESTALE;
    *bytes = choice_render(&choice);
    if (exact || choice.rules.policy != POLICY_BALANCED) {
        g_bytes_unref(mount->rendered.bytes);
        mount->rendered.bytes = g_bytes_ref(*bytes);
        mount->rendered.ino = ino;
        mount->rendered.frame = frame;
    }
    return 0;
}

static const char *link_target(const Mount *mount, const Spot *spot)
{
    if (spot->role == ROLE_STORE)
        return mount->store_link;
    if (spot->role == ROLE_NODE)
        return spot->node->target;
    const Snapshot *latest = snapshot_find(engine_state(mount->engine)->snapshots, LATEST_NAME);
    return latest && spot->role == ROLE_LATEST ? latest->name : NULL;
}

static int64_t modified(const Mount *mount, const Spot *spot)
{
    const Snapshot *snapshot = state_snapshot_at(engine_state(mount->engine), spot->place.snapshot);
    if (snapshot && spot->node->id == ROOT_ID)
        return snapshot->time;
    if (spot->role == ROLE_NOTES && spot_notes(spot))
        return spot_notes(spot)->compiled;
    const Build *build = spot->place.build ? spot_choice(spot, false).build : NULL;
    return build ? build->last_dump : spot->node->mtime;
}

static bool differs_for_a_reader(const Mount *mount, Ino ino, size_t size)
{
    GBytes *read = handles_bytes_read(mount->handles, ino);
    return read && g_bytes_get_size(read) != size;
}

int mount_describe_sized(Mount *mount, const Spot *spot, size_t size, Entry *entry)
{
    const Node *node = spot->node;
    const mode_t type = spot_type(spot);
    const Node *owner = spot->role > ROLE_NOTES ? engine_tree(mount->engine)->root : node;
    const struct timespec mtime = timespec_of(modified(mount, spot));
    TRY(spot_ino(mount, spot, &entry->ino));
    entry->attributes = (struct stat){
        .st_ino = spot_first_lane(mount, entry->ino),
        .st_mode = type | (type == S_IFLNK ? ACCESSPERMS : owner->mode),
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
    entry->attributes_last = spot_is_frozen(spot);
    entry->name_is_brief = false;
    entry->name_lasts = spot_is_frozen(spot) || spot->role == ROLE_STORE ||
                        spot->role == ROLE_SNAPSHOTS || spot->role == ROLE_LABELS ||
                        (spot_is_writable(spot) && spot->role == ROLE_NODE && !spot->place.alias &&
                         !spot->place.lane && lanes_large_size(mount, spot) == 0);
    entry->size_is_personal = differs_for_a_reader(mount, entry->ino, size);
    return 0;
}

int mount_describe(Mount *mount, const Spot *spot, Entry *entry)
{
    size_t size = 0;
    if (spot_type(spot) == S_IFLNK) {
        size = link_target(mount, spot) ? strlen(link_target(mount, spot)) : 0;
    } else if (spot->role == ROLE_NOTES) {
        size = spot_notes(spot) ? spot_notes(spot)->size : 0;
    } else if (spot->role == ROLE_NODE && spot->node->content) {
        size = content_size(spot->node->content);
    } else if (spot->role == ROLE_NODE && spot->node->object && !spot->node->damaged) {
        g_autoptr(GBytes) bytes = NULL;
        TRY(mount_content(mount, spot, false, &bytes));
        size = g_bytes_get_size(bytes);
        lanes_note_size(mount, spot, size);
    }
    return mount_describe_sized(mount, spot, size, entry);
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
                .attributes = {.st_ino = spot_first_lane(mount, handle->ino),
                               .st_mode = S_IFREG | 0644,
                               .st_uid = caller->uid,
                               .st_gid = caller->gid,
                               .st_size = (off_t)size_through(handle),
                               .st_blksize = BLOCK_SIZE_SHOWN}};
    return 0;
}

int mount_getattr(Mount *mount, const Caller *caller, Ino ino, Entry *entry)
{
    Spot spot;
    const int resolved = spot_resolve_lightly(mount, ino, &spot);
    const Handle *handle = handles_held_by(mount->handles, ino, caller->pid);
    if (handle && (handle->path || handle->bytes))
        return resolved < 0 ? describe_gone(mount, handle, caller, entry)
                            : mount_describe_sized(mount, &spot, size_through(handle), entry);
    TRY(resolved);
    TRY(spot_refresh(mount, ino, &spot));
    return spot_is_visible(&spot) ? mount_describe(mount, &spot, entry) : -ESTALE;
}

int mount_readlink(Mount *mount, const Caller *caller, Ino ino, char **target)
{
    Spot spot;
    TRY(spot_resolve(mount, ino, &spot));
    TRY(access_spot(mount, caller, &spot, 0));
    if (spot.node->damaged)
        return -EIO;
    *target = g_strdup(link_target(mount, &spot));
    return *target ? 0 : -ENOENT;
}

static int resize(Mount *mount, const Caller *caller, const Spot *spot, NewAttributes wanted)
{
    const uint64_t size = (uint64_t)*wanted.size;
    if (spot->role == ROLE_NOTES)
        return mount_detach_notes(mount, caller, spot);
    if (spot->node->content) {
        TRY(content_prepare(spot->node->content, engine_state(mount->engine)->blobs, size, 0));
        return engine_try(mount->engine,
                          (Change){.op = OP_RESIZE, .node = spot->node->id, .size = size});
    }
    Handle *handle = handles_find(mount->handles, wanted.handle);
    if (!handle || !handle->path)
        return -EINVAL; // a shortened .gcda file is a damaged one
    if (handle->finished || size == handle_image(handle).size)
        return 0;
    handle->unsettled = true;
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
    mount_await_handle(mount, wanted.handle);
    Spot spot;
    TRY(spot_resolve(mount, ino, &spot));
    if (!spot_is_writable(&spot))
        return -EROFS;
    TRY(access_attributes(mount, caller, &spot, &wanted));
    TRY(engine_reserve(mount->engine, 0));
    if (wanted.size)
        TRY(resize(mount, caller, &spot, wanted));

    const Node *node = spot.node;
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
                   spot_resolve(mount, ino, &spot) == 0
               ? mount_describe_sized(mount, &spot, 0, entry)
               : described;
}
