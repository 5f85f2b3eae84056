#include "fs/mount/access.h"

#include "fs/mount/mount_private.h"

static bool in_group(const Caller *caller, gid_t group)
{
    return caller->gid == group || (caller->in_group && caller->in_group(caller, group));
}

static int by_mode(const Caller *caller, const Node *node, int mask)
{
    const mode_t others = node->mode & S_IRWXO & (mode_t)mask;
    const mode_t group = node->mode >> 3 & (mode_t)mask;
    mode_t granted = others;
    if (caller->uid == 0)
        granted = node->children || node->mode & 0111 ? S_IRWXO : S_IROTH | S_IWOTH;
    else if (caller->uid == node->uid)
        granted = node->mode >> 6;
    else if (group != others && in_group(caller, node->gid))
        granted = group;
    return (granted & (mode_t)mask) == (mode_t)mask ? 0 : -EACCES;
}

bool access_is_owner(const Caller *caller, const Mount *mount)
{
    return caller->uid == 0 || caller->uid == engine_self(mount->engine)->uid;
}

int access_top(const Mount *mount, const Caller *caller, int mask)
{
    return by_mode(caller, engine_tree(mount->engine)->root, mask | X_OK);
}

static int by_usual_rules(const Mount *mount, const Caller *caller, const Node *node, int mask)
{
    // The kernel remembers names for all users at once, so a lookup may never have come to us.
    TRY(access_top(mount, caller, 0));
    for (const Node *above = node->parent; above && above->parent; above = above->parent)
        TRY(by_mode(caller, above, X_OK));
    return by_mode(caller, node, mask);
}

int access_inode(const Mount *mount, const Caller *caller, const Inode *inode, int mask)
{
    const Node *node = inode->node;
    if (node->id == ROOT_ID || inode->role > ROLE_NOTES)
        return by_mode(caller, engine_tree(mount->engine)->root, mask);
    if (node->object && mask & X_OK)
        return -EACCES;
    if (node->object && access_top(mount, caller, mask) == 0)
        return 0;
    // The mode of the notes on disk is not kept, and may have been stricter than the object's.
    if (inode->role == ROLE_NOTES && caller->uid != node->uid)
        return -EACCES;
    return by_usual_rules(mount, caller, node, mask);
}

int access_dump(const Mount *mount, const Caller *caller, const Node *node)
{
    if (access_top(mount, caller, W_OK) == 0 ||
        (node_has_builds(node) && by_usual_rules(mount, caller, node, W_OK) == 0))
        return 0;
    return by_usual_rules(mount, caller, node->object ? node->parent : node, W_OK | X_OK);
}

int access_new_label(const Mount *mount, const Caller *caller)
{
    if (access_top(mount, caller, W_OK) == 0)
        return 0;
    FOR_EACH_VALUE (const Node, node, engine_tree(mount->engine)->nodes)
        if (node->children && access_dump(mount, caller, node) == 0)
            return 0;
    return -EACCES;
}

int access_removal(const Mount *mount, const Caller *caller, const Inode *directory,
                   const Node *node)
{
    // Directories that runtimes made must not keep the owner from resetting.
    if (access_is_owner(caller, mount) && (node->object || node->children) &&
        directory->node->uid != caller->uid)
        return 0;
    TRY(access_inode(mount, caller, directory, W_OK | X_OK));
    const bool owns =
        caller->uid == 0 || caller->uid == node->uid || caller->uid == directory->node->uid;
    return directory->node->mode & S_ISVTX && !owns ? -EPERM : 0;
}

int access_attributes(const Mount *mount, const Caller *caller, const Inode *inode,
                      const NewAttributes *wanted)
{
    const Node *node = inode->node;
    if (caller->uid == 0)
        return 0;
    const bool owns = caller->uid == node->uid;
    // When another user writes, the kernel asks on that user's behalf to drop the set-id bits.
    const bool drops_set_id =
        wanted->mode && node->mode & (S_ISUID | S_ISGID) &&
        (*wanted->mode & ALLPERMS) == (node->mode & ~(mode_t)(S_ISUID | S_ISGID));
    if ((wanted->mode && !owns && !(drops_set_id && node->content)) ||
        (wanted->uid && (!owns || *wanted->uid != node->uid)) ||
        (wanted->gid &&
         (!owns || (*wanted->gid != node->gid && !in_group(caller, *wanted->gid)))) ||
        (wanted->mtime && !wanted->times_are_now && !owns))
        return -EPERM;
    const bool writes = !wanted->handle && (wanted->size || (wanted->mtime && !owns));
    return writes ? access_inode(mount, caller, inode, W_OK) : 0;
}

int mount_access(Mount *mount, const Caller *caller, Ino ino, int mask)
{
    Inode inode;
    TRY(inode_resolve_lightly(mount, ino, &inode));
    TRY(inode_refresh(mount, ino, &inode));
    if (!inode_is_visible(&inode))
        return -ESTALE;
    if (mask & W_OK && !inode_is_writable(&inode) && inode.role != ROLE_SNAPSHOTS)
        return -EROFS;
    return mask ? access_inode(mount, caller, &inode, mask) : 0;
}
