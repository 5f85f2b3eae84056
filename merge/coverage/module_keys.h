// Finds the functions of a coverage mapping in a module, by the key of their name and their hash.
#pragma once

#include "merge/formats/mapping.h"

#define NO_TWIN UINT32_MAX

// A module's functions by key, sorted: `value` is the index. The caller frees the items.
KeyedList module_keys(const Layout *layout);

// The first place from `at` on in `keys` that is this function's, or NO_TWIN.
uint32_t module_next_twin(uint64_t key, uint64_t hash, const Layout *layout, const KeyedList *keys,
                          uint32_t at);

// Whether the module has this function with this hash, or else not at all.
bool module_agrees_on(const Layout *layout, const KeyedList *keys, uint64_t key, uint64_t hash);

// Whether that holds for each function that the mapping counts.
bool mapping_agrees_with(const Mapping *mapping, const Layout *layout, const KeyedList *keys);
