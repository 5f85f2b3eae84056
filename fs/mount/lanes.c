#include "fs/mount/lanes.h"

#include "fs/mount/mount_private.h"

enum {
    LARGE = 256 * 1024,
    // A reader stays in that set only if it is killed before its second try.
    TURNED_AWAY_MAX = 4096,
};

static bool is_live_object(const Inode *inode)
{
    return inode->role == ROLE_NODE && inode->node->object && inode_is_writable(inode) &&
           !inode->route.alias;
}

size_t lanes_large_size(const Mount *mount, const Inode *inode)
{
    return is_live_object(inode)
               ? GPOINTER_TO_SIZE(g_hash_table_lookup(mount->large_sizes, &inode->node->id))
               : 0;
}

void lanes_note_size(Mount *mount, const Inode *inode, size_t size)
{
    const NodeId *id = &inode->node->id;
    if (is_live_object(inode) && size >= LARGE)
        g_hash_table_insert(mount->large_sizes, g_memdup2(id, sizeof *id), GSIZE_TO_POINTER(size));
    else if (is_live_object(inode))
        g_hash_table_remove(mount->large_sizes, id);
}

static int choose_among(Mount *mount, unsigned lanes, pid_t caller, Inode *inode)
{
    for (inode->route.lane = 0; inode->route.lane < lanes; inode->route.lane++) {
        Ino ino;
        TRY(inode_number(mount, inode, &ino));
        if (!handles_any_on(mount->handles, ino))
            return 0;
    }
    inode->route.lane = (uint8_t)((unsigned)caller % lanes);
    return 0;
}

int lanes_choose(Mount *mount, pid_t caller, Inode *inode)
{
    if (!inode_is_derived(inode) || inode_type(inode) != S_IFREG || inode_is_in_snapshot(inode))
        return 0;
    if (g_hash_table_contains(mount->turned_away, &caller))
        return choose_among(mount, LANES_MAX, caller, inode);
    // More writers than processors would be no faster, and each takes memory.
    return lanes_large_size(mount, inode) > 0
               ? choose_among(mount, MIN(mount->processors, LANES_MAX), caller, inode)
               : 0;
}

int lanes_admit_reader(Mount *mount, pid_t caller, Ino ino, GBytes *bytes)
{
    GBytes *held = handles_bytes_read(mount->handles, ino);
    const bool second_try = g_hash_table_remove(mount->turned_away, &caller);
    if (second_try || !caller || !held || g_bytes_equal(held, bytes))
        return 0;
    if (g_hash_table_size(mount->turned_away) == TURNED_AWAY_MAX)
        g_hash_table_remove_all(mount->turned_away);
    g_hash_table_add(mount->turned_away, g_memdup2(&caller, sizeof caller));
    return -ESTALE;
}
