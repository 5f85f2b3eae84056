// Tells which sources have changed since they were compiled.
#pragma once

#include "tools/inspect/mapped_sources.h"

// Adds their paths to a set that owns its keys. The reading has found its notes. Only the live view
// of a gcdafs directory has any: other profiles are of the past.
void edited_sources_find(const Reading *reading, GHashTable *paths);

// The same for one source that a mapping names.
void edited_sources_find_mapped(const Profile *profile, const char *path, MappedText text,
                                GHashTable *paths);

// All of them in a profile, sorted. The caller frees the array.
GPtrArray *edited_sources_of(const Profile *profile);
