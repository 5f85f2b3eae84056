// Tells which labels had a process whose counts are not exact or not shown, or never arrived.
#pragma once

#include "tools/profile/profile.h"

// Adds their names to a set that owns its keys. Only a gcdafs directory has a log. Says why it
// fails.
int lost_labels_find(const Profile *profile, GHashTable *names);
