// Small tools that every layer uses.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define NS_PER_SECOND INT64_C(1000000000)
#define MIB ((size_t)1 << 20)

// Loops over a GPtrArray of `Type *`.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define FOR_EACH(Type, item, array)                                         \
    for (Type **item##_at = (Type **)(array)->pdata, *item = NULL;          \
         item##_at && item##_at < (Type **)(array)->pdata + (array)->len && \
         (item = *item##_at, 1);                                            \
         item##_at++)

// Loops over the values of a GHashTable, which must not change meanwhile.
#define FOR_EACH_VALUE(Type, item, table)                                                  \
    for (GHashTableIter item##_at, *item##_on = table_start(&item##_at, table); item##_on; \
         item##_on = NULL)                                                                 \
        for (Type *item = NULL; (item = table_next(item##_on)) != NULL;)
// NOLINTEND(bugprone-macro-parentheses)

static inline GHashTableIter *table_start(GHashTableIter *iter, GHashTable *table)
{
    g_hash_table_iter_init(iter, table);
    return iter;
}

static inline void *table_next(GHashTableIter *iter)
{
    void *value = NULL;
    return g_hash_table_iter_next(iter, NULL, &value) ? value : NULL;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

// Sorts an array of strings.
static inline int by_text(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

// Bytes that someone else owns.
typedef struct {
    const uint8_t *data;
    size_t size;
} Span;

static inline Span span_of(const GByteArray *array)
{
    return (Span){array->data, array->len};
}

static inline Span span_of_bytes(GBytes *bytes)
{
    return (Span){g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)};
}

static inline Span span_of_text(const char *text)
{
    return (Span){(const uint8_t *)text, strlen(text)};
}

static inline uint32_t load_u32(const uint8_t *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

// Counters are two words, low one first, whatever the byte order.
static inline uint64_t load_counter(const uint8_t *at)
{
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return G_BYTE_ORDER == G_LITTLE_ENDIAN ? value : value << 32 | value >> 32;
}

// Returns the end of what it wrote.
static inline uint8_t *store_counter(uint8_t *at, uint64_t counter)
{
    counter = G_BYTE_ORDER == G_LITTLE_ENDIAN ? counter : counter << 32 | counter >> 32;
    memcpy(at, &counter, sizeof counter);
    return at + sizeof counter;
}

static inline const char *last_component(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

// Counts stop at the largest value a .gcda counter holds. Unlike wrapping to a negative number,
// that keeps hot code hot, and the result still does not depend on the order of additions.
#define COUNT_MAX ((uint64_t)INT64_MAX)

// Both operands are at most COUNT_MAX. Free of branches, so that loops over it vectorise.
static inline uint64_t count_add(uint64_t a, uint64_t b)
{
    const uint64_t sum = a + b;
    return (sum | (0 - (sum >> 63))) & COUNT_MAX;
}

static inline uint64_t count_times(uint64_t count, uint64_t weight)
{
    uint64_t product;
    return __builtin_mul_overflow(count, weight, &product) ? COUNT_MAX : MIN(product, COUNT_MAX);
}
