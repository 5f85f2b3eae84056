#include "tools/cli/map_option.h"

#include "merge/base/names.h"

PathMap *map_option_read(const Arguments *arguments)
{
    g_autoptr(PathMap) map = path_map_new();
    g_autoptr(GPtrArray) rules = option_values(arguments, "map");
    FOR_EACH (const char, rule, rules) {
        if (!path_map_add(map, rule)) {
            usage_error(arguments->command, "--map takes OLD=NEW, not '%s'", rule);
            return NULL;
        }
    }
    return g_steal_pointer(&map);
}

char *map_option_rename(const PathMap *map, const char *path)
{
    g_autofree char *mapped = path_map_apply(map, path);
    if (!mapped)
        return g_strdup(path);
    if (path_is_plain(mapped))
        return g_steal_pointer(&mapped);
    say("--map turns %s into %s; give NEW without . or .. in it", path, mapped);
    return NULL;
}
