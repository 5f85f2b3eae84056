#include "fs/mount/lanes.h"

#include "fs/mount/mount_private.h"

enum {
    LARGE = 256 * 1024,
    TURNED_AWAY_MAX = 4096, // only those who were killed stay
};

static bool is_live_object(const Spot *spot)
{
    return spot->role == ROLE_NODE && spot->node->object && spot_is_writable(spot) &&
           !spot->place.alias;
}

size_t lanes_large_size(const Mount *mount, const Spot *spot)
{
    return is_live_object(spot)
               ? GPOINTER_TO_SIZE(g_hash_table_lookup(mount->large_sizes, &spot->node->id))
               : 0;
}

void lanes_note_size(Mount *mount, const Spot *spot, size_t size)
{
    const NodeId *id = &spot->node->id;
    if (is_live_object(spot) && size >= LARGE)
        g_hash_table_insert(mount->large_sizes, g_memdup2(id, sizeof *id), GSIZE_TO_POINTER(size));
    else if (is_live_object(spot))
        g_hash_table_remove(mount->large_sizes, id);
}

static int choose_among(Mount *mount, unsigned lanes, pid_t caller, Spot *spot)
{
    for (spot->place.lane = 0; spot->place.lane < lanes; spot->place.lane++) {
        Ino ino;
        TRY(spot_ino(mount, spot, &ino));
        if (!handles_any_on(mount->handles, ino))
            return 0;
    }
    spot->place.lane = (uint8_t)((unsigned)caller % lanes);
    return 0;
}

int lanes_choose(Mount *mount, pid_t caller, Spot *spot)
{
    if (!spot->node->object || spot_type(spot) != S_IFREG || spot_is_frozen(spot))
        return 0;
    if (g_hash_table_contains(mount->turned_away, &caller))
        return choose_among(mount, LANES_MAX, caller, spot);
    // More writers than processors would be no faster, and each takes memory.
    return lanes_large_size(mount, spot) > 0
               ? choose_among(mount, MIN(mount->processors, LANES_MAX), caller, spot)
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
