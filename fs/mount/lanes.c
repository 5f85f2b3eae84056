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

// The pid comes first, since it is the key.
typedef struct {
    pid_t pid;
    Ino free_lane; // what its last lookup found; 0 if there was none
} TurnedAway;

// Gives the inode's number in `free_lane` if nobody has it open, and otherwise 0.
static int choose_among(Mount *mount, unsigned lanes, pid_t caller, Inode *inode, Ino *free_lane)
{
    for (inode->route.lane = 0; inode->route.lane < lanes; inode->route.lane++) {
        TRY(inode_number(mount, inode, free_lane));
        if (!handles_any_on(mount->handles, *free_lane))
            return 0;
    }
    inode->route.lane = (uint8_t)((unsigned)caller % lanes);
    *free_lane = 0;
    return 0;
}

int lanes_choose(Mount *mount, pid_t caller, Inode *inode)
{
    if (!inode_is_derived(inode) || inode_type(inode) != S_IFREG || inode_is_in_snapshot(inode))
        return 0;
    TurnedAway *reader = g_hash_table_lookup(mount->turned_away, &caller);
    if (reader)
        return choose_among(mount, LANES_MAX, caller, inode, &reader->free_lane);
    // More writers than processors would be no faster, and each takes memory.
    return lanes_large_size(mount, inode) > 0
               ? choose_among(mount, MIN(mount->processors, LANES_MAX), caller, inode, &(Ino){0})
               : 0;
}

int lanes_admit_reader(Mount *mount, pid_t caller, Ino ino, GBytes **bytes)
{
    GBytes *held = handles_bytes_read(mount->handles, ino);
    const TurnedAway *reader = g_hash_table_lookup(mount->turned_away, &caller);
    if (held && reader && reader->free_lane == ino) {
        g_bytes_unref(*bytes);
        *bytes = g_bytes_ref(held);
    }
    const bool second_try = g_hash_table_remove(mount->turned_away, &caller);
    if (second_try || !caller || !held || g_bytes_equal(held, *bytes))
        return 0;
    if (g_hash_table_size(mount->turned_away) == TURNED_AWAY_MAX)
        g_hash_table_remove_all(mount->turned_away);
    g_hash_table_add(mount->turned_away, g_memdup2(&(TurnedAway){caller}, sizeof(TurnedAway)));
    return -ESTALE;
}
