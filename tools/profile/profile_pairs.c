#include "tools/profile/profile_pairs.h"

#include "merge/coverage/pairing.h"

// A rebuild renames a module. If each side has one left over, they are taken for the same.
static void pair_rebuilt_module(const GPtrArray *first, const GPtrArray *second, uint32_t *partners)
{
    g_autofree bool *is_paired = g_new0(bool, first->len + 1);
    uint32_t single[2] = {0, 0};
    uint32_t count[2] = {0, 0};
    for (uint32_t i = 0; i < second->len; i++) {
        if (partners[i] != UNPAIRED)
            is_paired[partners[i]] = true;
        else if (name_is_module_object(second->pdata[i]) && count[1]++ == 0)
            single[1] = i;
    }
    for (uint32_t i = 0; i < first->len; i++)
        if (!is_paired[i] && name_is_module_object(first->pdata[i]) && count[0]++ == 0)
            single[0] = i;
    if (count[0] == 1 && count[1] == 1)
        partners[single[1]] = single[0];
}

GArray *profile_pairs(const Profile *first, const Profile *second, const PathMap *map)
{
    g_autoptr(GPtrArray) firsts = g_ptr_array_new();
    g_autoptr(GPtrArray) first_paths = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH (ProfileEntry, entry, first->entries) {
        if (!entry->has_counts)
            continue;
        char *mapped = map ? path_map_apply(map, entry->path) : NULL;
        g_ptr_array_add(firsts, entry);
        g_ptr_array_add(first_paths, mapped ? mapped : g_strdup(entry->path));
    }
    GArray *pairs = g_array_new(FALSE, FALSE, sizeof(EntryPair));
    g_autoptr(GPtrArray) second_paths = g_ptr_array_new();
    FOR_EACH (const ProfileEntry, entry, second->entries) {
        if (!entry->has_counts)
            continue;
        g_array_append_vals(pairs, &(EntryPair){{NULL, entry}}, 1);
        g_ptr_array_add(second_paths, entry->path);
    }

    g_autofree uint32_t *partners = pair_paths(first_paths, second_paths);
    pair_rebuilt_module(first_paths, second_paths, partners);
    if (first->is_file && second->is_file)
        partners[0] = 0;
    for (guint i = 0; i < pairs->len; i++)
        if (partners[i] != UNPAIRED)
            g_array_index(pairs, EntryPair, i).entries[0] =
                g_steal_pointer(&firsts->pdata[partners[i]]);
    for (guint i = 0; i < firsts->len; i++)
        if (firsts->pdata[i])
            g_array_append_vals(pairs, &(EntryPair){{firsts->pdata[i], NULL}}, 1);
    return pairs;
}
