#include "fs/mount/lanes.h"

#include "fs/mount/mount_private.h"

enum { LARGE = 256 * 1024 };

static bool is_live_object(const Spot *spot)
{
    return spot->role == ROLE_NODE && spot->node->object && spot_is_writable(spot) &&
           !spot->place.alias;
}

bool lanes_apply(const Spot *spot)
{
    return is_live_object(spot) && spot->node->shown_size >= LARGE;
}

void lanes_note_size(const Spot *spot, size_t size)
{
    if (is_live_object(spot))
        spot->node->shown_size = size;
}

int lanes_describe_free(Mount *mount, const Spot *spot, pid_t caller, Entry *entry)
{
    // More would be no faster, and each dump under way takes memory.
    const unsigned lanes = MIN(mount->processors, UINT8_MAX);
    Spot lane = *spot;
    for (; lane.place.lane < lanes; lane.place.lane++) {
        Ino ino;
        TRY(spot_ino(mount, &lane, &ino));
        if (!handles_any_on(mount->handles, ino))
            break;
    }
    if (lane.place.lane == lanes)
        lane.place.lane = (uint8_t)((unsigned)caller % lanes);
    return mount_describe_sized(mount, &lane, spot->node->shown_size, entry);
}
