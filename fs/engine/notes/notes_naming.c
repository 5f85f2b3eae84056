#include "fs/engine/notes/notes_naming.h"

#include "merge/base/names.h"

void naming_free(void *data)
{
    Naming *naming = data;
    g_free(naming->prefix);
    g_free(naming->stripped);
    g_free(naming);
}

Naming *naming_of(const char *path, const char *notes)
{
    const char *name = last_component(path);
    g_autofree char *spelled = *name == '#' ? NULL : name_unmangle(path);
    Naming *naming = g_new(Naming, 1);
    *naming = (Naming){g_strconcat("/", spelled ? spelled : path, NULL),
                       spelled ? name_of_counts(notes) : NULL, strchr(name, '#') != NULL};
    if (!spelled)
        *strrchr(naming->prefix, '/') = '\0';
    for (char *a, *b; spelled && (a = strrchr(naming->prefix, '/')) &&
                      (b = strrchr(naming->stripped, '/')) && g_str_equal(a, b);)
        *a = *b = '\0';
    return naming;
}

char *naming_path_for(const Naming *naming, const char *home, const char *notes)
{
    g_autofree char *counts = name_of_counts(notes);
    if (path_below(counts, home))
        return g_strdup(path_below(counts, home));
    const char *rest = naming->stripped ? path_below(counts, naming->stripped) : counts;
    if (!rest)
        rest = counts + 1;
    g_autofree char *tail = naming->mangled ? name_mangle(rest) : g_strdup(rest);
    return *naming->prefix ? g_strconcat(naming->prefix + 1, "/", tail, NULL)
                           : g_steal_pointer(&tail);
}

// What lies under one prefix.
typedef struct {
    Naming *naming;
    GHashTable *notes, *trees; // sets of paths; the second has those in which something ran
} Prefixed;

static void prefixed_free(void *data)
{
    Prefixed *prefixed = data;
    naming_free(prefixed->naming);
    g_hash_table_unref(prefixed->notes);
    g_hash_table_unref(prefixed->trees);
    g_free(prefixed);
}

static GHashTable *sort_by_prefix(const View *view)
{
    GHashTable *all = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, prefixed_free);
    const char *chosen = settings_notes_directory(view->settings);
    FOR_EACH_VALUE (const Node, node, view->tree->nodes) {
        if (!node->notes.path)
            continue;
        g_autofree char *path = node_path(node);
        g_autoptr(Naming) naming = naming_of(path, node->notes.path);
        Prefixed *prefixed = g_hash_table_lookup(all, naming->prefix);
        if (!prefixed) {
            prefixed = g_new(Prefixed, 1);
            *prefixed =
                (Prefixed){g_steal_pointer(&naming), g_hash_table_new(g_str_hash, g_str_equal),
                           g_hash_table_new(g_str_hash, g_str_equal)};
            g_hash_table_insert(all, prefixed->naming->prefix, prefixed);
        }
        g_hash_table_add(prefixed->notes, node->notes.path);
        if (node->notes.scan_root)
            g_hash_table_add(prefixed->trees, chosen ? (char *)chosen : node->notes.scan_root);
    }
    return all;
}

static bool is_lacking(const Prefixed *prefixed, const char *notes)
{
    if (!g_hash_table_contains(prefixed->notes, notes))
        FOR_EACH_VALUE (const char, tree, prefixed->trees)
            if (path_below(notes, tree))
                return true;
    return false;
}

GHashTable *naming_find_lacking(const View *view, const char *home, const char *directory)
{
    GHashTable *lacking = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) all = sort_by_prefix(view);
    if (g_hash_table_size(all) <= PREFIXES_MAX)
        return lacking;
    // Where the directory holds several prefixes, one set of objects serves for all of them.
    g_autoptr(GHashTable) present = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree char *top = g_strdup_printf("/%.*s", (int)strlen(directory) - 1, directory);
    g_autoptr(GPtrArray) related = g_ptr_array_new();
    FOR_EACH_VALUE (const Prefixed, prefixed, all) {
        char *prefix = prefixed->naming->prefix;
        if (!path_is_within(prefix, top) && !path_is_within(top, prefix))
            continue;
        g_ptr_array_add(related, prefix);
        if (path_is_within(prefix, top))
            FOR_EACH_VALUE (char, notes, prefixed->notes)
                g_hash_table_add(present, notes);
    }
    g_ptr_array_sort(related, by_text);
    g_autoptr(GHashTable) by_notes = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH_VALUE (Node, node, view->tree->nodes)
        if (node->notes.path && node->object->on_disk.size && !node->damaged)
            g_hash_table_insert(by_notes, node->notes.path, node);
    FOR_EACH_VALUE (Node, node, by_notes) {
        const char *notes = node->notes.path;
        for (guint i = 0; i < related->len && !g_hash_table_contains(present, notes); i++) {
            const Prefixed *prefixed = g_hash_table_lookup(all, related->pdata[i]);
            g_autofree char *path =
                is_lacking(prefixed, notes) ? naming_path_for(prefixed->naming, home, notes) : NULL;
            if (path && g_str_has_prefix(path, directory) && !tree_find(view->tree, path)) {
                g_hash_table_insert(lacking, g_steal_pointer(&path), node);
                break;
            }
        }
    }
    return lacking;
}
