// Tells which sources have changed since they were compiled.
#pragma once

#include "tools/profile/reading.h"

// Adds their paths to a set that owns its keys. The reading has found its notes. Only the live view
// of a gcdafs directory has any: other profiles are of the past.
void edited_sources_find(const Reading *reading, GHashTable *paths);
