#include "merge/base/keyed.h"

enum { FEW = 48, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

static void sort_few(Keyed *items, uint32_t count)
{
    for (uint32_t i = 1; i < count; i++) {
        const Keyed item = items[i];
        uint32_t at = i;
        for (; at > 0 && items[at - 1].key > item.key; at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}

static void sort_by_digit(const Keyed *from, Keyed *to, uint32_t count, unsigned shift)
{
    uint32_t starts[DIGITS + 1] = {0};
    for (uint32_t i = 0; i < count; i++)
        starts[(from[i].key >> shift) % DIGITS + 1]++;
    for (unsigned digit = 1; digit < DIGITS; digit++)
        starts[digit] += starts[digit - 1];
    for (uint32_t i = 0; i < count; i++)
        to[starts[(from[i].key >> shift) % DIGITS]++] = from[i];
}

// A radix sort, which skips the digits that all keys share.
void keyed_sort(Keyed *items, uint32_t count)
{
    if (count <= FEW) {
        sort_few(items, count);
        return;
    }
    uint64_t differing = 0;
    bool sorted = true;
    for (uint32_t i = 1; i < count; i++) {
        differing |= items[i].key ^ items[0].key;
        sorted &= items[i - 1].key <= items[i].key;
    }
    if (sorted)
        return;
    g_autofree Keyed *spare = g_new(Keyed, count);
    Keyed *from = items;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((differing >> shift) % DIGITS == 0)
            continue;
        Keyed *to = from == items ? spare : items;
        sort_by_digit(from, to, count, shift);
        from = to;
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
}
