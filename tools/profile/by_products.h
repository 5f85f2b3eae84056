// Objects that a build system compiles for purposes of its own.
#pragma once

#include "tools/profile/profile.h"

// A probe by which autoconf, CMake or meson tried the compiler, GNAT's start-up code, or the spare
// one of the two objects that libtool makes of a source.
bool entry_is_by_product(const Profile *profile, const ProfileEntry *entry);

// Whether a build system made this file for its own use.
bool path_is_of_probe(const char *origin);
