// Finds the programs and libraries that were built along with some that are known. Without those
// that never ran, a report shows more coverage than there is.
#pragma once

#include "tools/profile/binaries.h"

// Adds, unread, all that may be binaries in the build trees of the `known` ones, and below
// `directory`, which may be NULL.
void build_trees_search(Binaries *binaries, const GPtrArray *known, const char *directory);
