#include "merge/coverage/module_keys.h"

KeyedList module_keys(const Layout *layout)
{
    KeyedList keys = {0};
    for (uint32_t f = 0; f < layout->function_count; f++)
        keyed_add(&keys, (Keyed){layout->functions[f].key, 0, f});
    keyed_sort(keys.items, keys.count);
    return keys;
}

uint32_t module_next_twin(uint64_t key, uint64_t hash, const Layout *layout, const KeyedList *keys,
                          uint32_t at)
{
    for (; at < keys->count && keys->items[at].key == key; at++)
        if (module_function_hash(&layout->functions[keys->items[at].value]) == hash)
            return at;
    return NO_TWIN;
}

bool module_agrees_on(const Layout *layout, const KeyedList *keys, uint64_t key, uint64_t hash)
{
    const Keyed *named = keyed_find(keys, key);
    return !named ||
           module_next_twin(key, hash, layout, keys, (uint32_t)(named - keys->items)) != NO_TWIN;
}

bool mapping_agrees_with(const Mapping *mapping, const Layout *layout, const KeyedList *keys)
{
    for (guint f = 0; f < mapping->functions->len; f++) {
        const MappedFunction *function = mapped_function_at(mapping, f);
        if (mapped_function_has_code(function) &&
            !module_agrees_on(layout, keys, function->key, function->hash))
            return false;
    }
    return true;
}
