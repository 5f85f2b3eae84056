// Objects that a build system compiles, but that are no part of any program.
#pragma once

#include "tools/profile/profile.h"

// A probe by which autoconf, CMake or meson tried the compiler, or the spare one of the two objects
// that libtool makes of a source.
bool entry_is_by_product(const Profile *profile, const ProfileEntry *entry);
