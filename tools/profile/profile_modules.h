// Files of modules, which have any names and may hold several. A profile shows them folded: one
// entry for each module of a directory, and one with a problem for each file that is of no use.
#pragma once

#include "tools/profile/profile.h"

bool file_has_modules(const char *path);

// Reads the files on all cores. With `keeps_directories`, an entry lies where its files do.
void profile_fold_modules(Profile *profile, const GPtrArray *paths, bool keeps_directories);

// All counts of an entry that has a `module`, with those of its object if it has one too.
Tally *profile_sum_module(const Profile *profile, const ProfileEntry *entry);
