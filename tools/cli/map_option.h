// --map OLD=NEW, for the commands that move objects from one build directory to another.
#pragma once

#include "merge/base/path_map.h"
#include "tools/cli/command.h"

#define MAP_OPTION                                                         \
    {                                                                      \
        "map", 0, "OLD=NEW", "rewrite this start of object paths", ADDS_UP \
    }

// The map of all such options, which may be empty. NULL after a usage error.
PathMap *map_option_read(const Arguments *arguments);

// The name that `path` has under the map, which the caller frees. Says so and returns NULL if that
// would lie outside the profile.
char *map_option_rename(const PathMap *map, const char *path);
