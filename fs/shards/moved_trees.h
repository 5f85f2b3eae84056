// Makes the shards of a tree that was built or run under other paths arrive as if all had run here.
// Every function waits.
#pragma once

#include "fs/engine/engine.h"
#include "fs/shards/archive.h"
#include "merge/base/path_map.h"

// `paths` has one for each object of the archive. Gives those that they are to have here, and
// remembers which directories the archive shows to be the same as ours.
GPtrArray *moved_trees_place(Engine *engine, const Archive *archive, const GPtrArray *paths);

// Gives all notes that came from elsewhere one name for each source: that from `map`, or else one
// that exists here. The builds keep their own notes, by which every store knows them.
// `mapped` tells whether a rule applied.
int moved_trees_rename_sources(Engine *engine, const PathMap *map, bool *mapped);
