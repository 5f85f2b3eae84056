#include "merge/counts/value_list.h"

#include <stdlib.h>

enum { FIXED_SLOTS = 4 };

static int by_value(const void *a, const void *b)
{
    return COMPARE(((const ValueCount *)a)->value, ((const ValueCount *)b)->value);
}

// The order in which the compiler ranks them.
static int heaviest_first(const void *a, const void *b)
{
    const ValueCount *x = a;
    const ValueCount *y = b;
    return x->count != y->count ? COMPARE(y->count, x->count)
                                : COMPARE((int64_t)y->value, (int64_t)x->value);
}

static uint32_t position_of(const ValueList *list, uint64_t value)
{
    uint32_t low = 0;
    for (uint32_t high = list->length; low < high;) {
        const uint32_t middle = (low + high) / 2;
        if (list->pairs[middle].value < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void drop_lighter_half(ValueList *list)
{
    qsort(list->pairs, list->length, sizeof(ValueCount), heaviest_first);
    list->length /= 2;
    qsort(list->pairs, list->length, sizeof(ValueCount), by_value);
    list->overflowed = true;
}

void value_list_add(ValueList *list, uint64_t value, uint64_t count)
{
    if (count == 0 || count > COUNT_MAX) // The slot is free, or threads raced for it.
        return;
    const uint32_t at = position_of(list, value);
    if (at < list->length && list->pairs[at].value == value) {
        list->pairs[at].count = count_add(list->pairs[at].count, count);
        return;
    }
    if ((list->length & (list->length - 1)) == 0) // The room doubles at each power of two.
        list->pairs = g_renew(ValueCount, list->pairs, MAX(1, 2 * list->length));
    memmove(&list->pairs[at + 1], &list->pairs[at], (list->length - at) * sizeof(ValueCount));
    list->pairs[at] = (ValueCount){value, count};
    if (++list->length > VALUES_EXACT_MAX)
        drop_lighter_half(list);
}

void value_list_merge(ValueList *list, const ValueList *other, uint64_t weight)
{
    list->total = count_add(list->total, count_times(other->total, weight));
    list->lossy |= other->lossy;
    list->overflowed |= other->overflowed;
    for (uint32_t i = 0; i < other->length; i++)
        value_list_add(list, other->pairs[i].value, count_times(other->pairs[i].count, weight));
}

void value_list_clear(ValueList *list)
{
    g_free(list->pairs);
    *list = (ValueList){0};
}

static uint64_t next_counter(const uint8_t **at)
{
    *at += sizeof(uint64_t);
    return load_counter(*at - sizeof(uint64_t));
}

static void read_total(ValueList *list, const uint8_t **at)
{
    const uint64_t total = next_counter(at);
    const bool negative = total > COUNT_MAX;
    list->lossy |= negative;
    list->total = count_add(list->total, MIN(negative ? 0 - total : total, COUNT_MAX));
}

const uint8_t *value_list_read(ValueList *list, ListShape shape, const uint8_t *site)
{
    uint64_t pairs = 1;
    if (shape != LIST_SINGLE) {
        read_total(list, &site);
        pairs = shape == LIST_FOUR_SLOTS ? FIXED_SLOTS : next_counter(&site);
    }
    for (; pairs > 0; pairs--) {
        const uint64_t value = next_counter(&site);
        value_list_add(list, value, next_counter(&site));
    }
    if (shape == LIST_SINGLE)
        read_total(list, &site);
    return site;
}

uint8_t *value_list_write(const ValueList *list, ListShape shape, uint8_t *out)
{
    ValueCount ranked[VALUES_EXACT_MAX];
    for (uint32_t i = 0; i < list->length; i++)
        ranked[i] = list->pairs[i];
    if (list->length > 1)
        qsort(ranked, list->length, sizeof(ValueCount), heaviest_first);

    uint32_t slots = shape == LIST_SINGLE ? 1 : FIXED_SLOTS;
    if (!list_width(shape))
        slots = shape == LIST_UNCUT ? list->length : MIN(list->length, SITE_PAIRS_MAX);
    const bool lost_values = list->lossy || list->overflowed || list->length > slots;

    if (shape != LIST_SINGLE)
        out = store_counter(out, lost_values ? 0 - list->total : list->total);
    if (!list_width(shape))
        out = store_counter(out, slots);
    for (uint32_t i = 0; i < slots; i++) {
        out = store_counter(out, i < list->length ? ranked[i].value : 0);
        out = store_counter(out, i < list->length ? ranked[i].count : 0);
    }
    if (shape == LIST_SINGLE) // This shape has no mark for lost values.
        out = store_counter(out, list->total);
    return out;
}

uint32_t value_lists_count_lossy(ListShape shape, const uint8_t *site, uint32_t sites)
{
    uint32_t lossy = 0;
    for (; shape != LIST_SINGLE && sites > 0; sites--) {
        lossy += next_counter(&site) > COUNT_MAX;
        const uint64_t pairs = shape == LIST_FOUR_SLOTS ? FIXED_SLOTS : next_counter(&site);
        site += pairs * 2 * sizeof(uint64_t);
    }
    return lossy;
}
