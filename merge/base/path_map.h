// Rewrites the start of object names, for building in another directory than the one trained in.
#pragma once

#include "merge/base/base.h"

typedef struct PathMap PathMap;

PathMap *path_map_new(void);
void path_map_free(PathMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PathMap, path_map_free)

// Takes "OLD=NEW", either spelled as a path or mangled. False if there is no "=" or no OLD.
bool path_map_add(PathMap *map, const char *rule);

bool path_map_is_empty(const PathMap *map);

// The name with the longest OLD that starts it replaced, spelled as it was: a/b/x.gcda, #a#b#x.gcda
// or any/where/#a#b#x.gcda. OLD matches whole components, and a leading slash makes no difference.
// NULL if no rule applies; otherwise the caller frees it. NEW may hold "..", so check the result.
char *path_map_apply(const PathMap *map, const char *name);

// The same for the absolute path of a source. A rule whose NEW is relative is not meant for it.
char *path_map_apply_to_source(const PathMap *map, const char *path);
