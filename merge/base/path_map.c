#include "merge/base/path_map.h"

#include "merge/base/names.h"

// Both without a slash at either end.
typedef struct {
    char *old, *new;
    bool leads_outside; // NEW was given as an absolute path.
} Rule;

struct PathMap {
    GPtrArray *rules;
};

static void rule_free(void *data)
{
    Rule *rule = data;
    g_free(rule->old);
    g_free(rule->new);
    g_free(rule);
}

PathMap *path_map_new(void)
{
    PathMap *map = g_new(PathMap, 1);
    map->rules = g_ptr_array_new_with_free_func(rule_free);
    return map;
}

void path_map_free(PathMap *map)
{
    g_ptr_array_unref(map->rules);
    g_free(map);
}

static char *bare_path(const char *spelled)
{
    g_autofree char *path = strchr(spelled, '/') ? g_strdup(spelled) : name_unmangle(spelled);
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    GString *bare = g_string_new(NULL);
    for (char **part = parts; *part; part++)
        if (**part)
            g_string_append_printf(bare, "%s%s", bare->len ? "/" : "", *part);
    return g_string_free(bare, FALSE);
}

bool path_map_add(PathMap *map, const char *rule)
{
    g_auto(GStrv) sides = g_strsplit(rule, "=", 2);
    if (g_strv_length(sides) != 2 || !*sides[0])
        return false;
    const Rule parsed = {bare_path(sides[0]), bare_path(sides[1]), *sides[1] == '/'};
    g_ptr_array_add(map->rules, g_memdup2(&parsed, sizeof parsed));
    return true;
}

bool path_map_is_empty(const PathMap *map)
{
    return map->rules->len == 0;
}

static char *map_path(const PathMap *map, const char *path, bool is_source)
{
    const bool absolute = *path == '/';
    const Rule *best = NULL;
    const char *rest = NULL;
    FOR_EACH (const Rule, rule, map->rules) {
        const char *below = *rule->old ? path_below(path + absolute, rule->old) : path + absolute;
        if (below && (rule->leads_outside || !is_source) && (!best || below >= rest)) {
            best = rule;
            rest = below;
        }
    }
    if (!best)
        return NULL;
    return g_strconcat(absolute ? "/" : "", best->new, *best->new ? "/" : "", rest, NULL);
}

char *path_map_apply(const PathMap *map, const char *name)
{
    const char *slash = strrchr(name, '/');
    const char *last = slash ? slash + 1 : name;
    if (map->rules->len && strchr(last, '#')) {
        g_autofree char *path = name_unmangle(last);
        g_autofree char *mapped = map_path(map, path, false);
        g_autofree char *mangled = mapped ? name_mangle(mapped) : NULL;
        if (mangled || !slash)
            return mangled ? g_strdup_printf("%.*s%s", (int)(last - name), name, mangled) : NULL;
    }
    return map_path(map, name, false);
}

char *path_map_apply_to_source(const PathMap *map, const char *path)
{
    return map_path(map, path, true);
}
