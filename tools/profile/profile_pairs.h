// The objects of two profiles, side by side.
#pragma once

#include "merge/base/path_map.h"
#include "tools/profile/profile.h"

typedef struct {
    const ProfileEntry *entries[2]; // NULL where a profile has no counts for the object
} EntryPair;

// Every entry with counts is in one pair. `map` renames those of the first, and may be NULL.
GArray *profile_pairs(const Profile *first, const Profile *second, const PathMap *map);
