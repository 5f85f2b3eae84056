// The values seen at one profiling site, such as the targets of an indirect call.
//
// The runtime keeps 1, 4 or 32 of them, and which ones depends on the order of runs. This list is
// exact up to VALUES_EXACT_MAX values, and is cut only when a file is written.
#pragma once

#include "merge/counts/kinds.h"

enum { VALUES_EXACT_MAX = 1024 };
enum { SITE_PAIRS_MAX = 32 }; // in a file with LIST_COUNTED

typedef struct {
    uint64_t value, count;
} ValueCount;

// Start from {0}.
typedef struct {
    uint64_t total;    // executions of the site, listed or not
    ValueCount *pairs; // sorted by value
    uint32_t length;
    bool lossy;      // An input was marked as having lost values.
    bool overflowed; // It passed VALUES_EXACT_MAX, so only heavy values remain.
} ValueList;

void value_list_add(ValueList *list, uint64_t value, uint64_t count);
void value_list_merge(ValueList *list, const ValueList *other, uint64_t weight);
void value_list_clear(ValueList *list);

// Adds the site at `site`, from a validated dump, and returns where the next one starts.
const uint8_t *value_list_read(ValueList *list, ListShape shape, const uint8_t *site);

// Writes the counters of the site as a file holds them, heaviest value first, and returns their
// end. They are list_width or, if that is 0, at most two more than twice the length of the list.
uint8_t *value_list_write(const ValueList *list, ListShape shape, uint8_t *out);

// How many of these sites of a validated dump are marked as having lost values.
uint32_t value_lists_count_lossy(ListShape shape, const uint8_t *site, uint32_t sites);
