// Lists of small items, for sorting millions of them by a number.
#pragma once

#include "merge/base/base.h"

typedef struct {
    uint64_t key;
    uint32_t owner, value; // whatever the user likes
} Keyed;

// Start from {0}, and free `items`.
typedef struct {
    Keyed *items;
    uint32_t count, room;
} KeyedList;

static inline void keyed_add(KeyedList *list, Keyed item)
{
    if (G_UNLIKELY(list->count == list->room)) {
        list->room = MAX(2 * list->room, 256);
        list->items = g_renew(Keyed, list->items, list->room);
    }
    list->items[list->count++] = item;
}

static inline uint64_t key_of_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

// Items with equal keys stay in their order.
void keyed_sort(Keyed *items, uint32_t count);

// The end of the items from `first` on that have its key.
static inline uint32_t keyed_run_end(const Keyed *items, uint32_t count, uint32_t first)
{
    uint32_t end = first + 1;
    while (end < count && items[end].key == items[first].key)
        end++;
    return end;
}

// For a sorted list: the index of the first item with this key or a larger one.
static inline uint32_t keyed_first_from(const KeyedList *list, uint64_t key)
{
    uint32_t low = 0;
    for (uint32_t high = list->count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (list->items[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// The first with this very key, or NULL.
static inline const Keyed *keyed_find(const KeyedList *list, uint64_t key)
{
    const uint32_t at = keyed_first_from(list, key);
    return at < list->count && list->items[at].key == key ? &list->items[at] : NULL;
}
