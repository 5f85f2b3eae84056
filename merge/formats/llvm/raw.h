// Where things lie in a raw image, by its version. After the header come binary ids, a record for
// each function, counters, bitmaps, names, vtables, their names, and blocks of values.
#pragma once

#include "merge/formats/llvm/shape.h"

// The words of the newest header.
typedef enum {
    HEADER_MAGIC,
    HEADER_VERSION,
    HEADER_IDS_SIZE,
    HEADER_FUNCTIONS,
    HEADER_PAD_BEFORE_COUNTERS,
    HEADER_COUNTERS,
    HEADER_PAD_AFTER_COUNTERS,
    HEADER_BITMAP_SIZE,
    HEADER_PAD_AFTER_BITMAP,
    HEADER_UNIFORM_COUNTERS,
    HEADER_PAD_AFTER_UNIFORM,
    HEADER_UNIFORM_DELTA,
    HEADER_NAMES_SIZE,
    HEADER_COUNTERS_DELTA,
    HEADER_BITMAP_DELTA,
    HEADER_NAMES_DELTA,
    HEADER_VTABLES,
    HEADER_VTABLE_NAMES_SIZE,
    HEADER_LAST_VALUE_KIND,
    HEADER_FIELDS,
} HeaderField;

static inline bool header_has(uint32_t version, HeaderField field)
{
    static const uint8_t since[HEADER_FIELDS] = {
        [HEADER_BITMAP_SIZE] = 9,        [HEADER_PAD_AFTER_BITMAP] = 9,
        [HEADER_BITMAP_DELTA] = 9,       [HEADER_VTABLES] = 10,
        [HEADER_VTABLE_NAMES_SIZE] = 10, [HEADER_UNIFORM_COUNTERS] = 11,
        [HEADER_PAD_AFTER_UNIFORM] = 11, [HEADER_UNIFORM_DELTA] = 11,
    };
    return (version & VERSION_NUMBER) >= since[field];
}

// A function's record starts with its key and its hash. A vtable's has the hash of its name, its
// address and its size. The pointers to counters and bitmaps are relative to their record.
typedef struct {
    uint32_t pointer_size, counter_size, value_kinds;
    uint32_t record_size, vtable_size;
    // Offsets in a function's record. Those about bitmaps are 0 if there are none.
    uint32_t counters_at, bitmap_at, address_at, counter_count_at, sites_at, bitmap_size_at;
} RawGeometry;

static inline RawGeometry raw_geometry(uint32_t version)
{
    const bool has_bitmaps = header_has(version, HEADER_BITMAP_SIZE);
    const uint32_t pointer = version & VERSION_NARROW ? sizeof(uint32_t) : WORD;
    RawGeometry raw = {pointer, version & FLAG_BYTES ? 1 : WORD,
                       header_has(version, HEADER_VTABLES) ? VALUE_KINDS : VALUES_VTABLES};
    raw.counters_at = 2 * WORD;
    raw.address_at =
        raw.counters_at + pointer * (1U + header_has(version, HEADER_UNIFORM_DELTA) + has_bitmaps);
    raw.counter_count_at = raw.address_at + 2 * pointer;
    raw.sites_at = raw.counter_count_at + (uint32_t)sizeof(uint32_t);
    const uint32_t after_sites = raw.sites_at + (raw.value_kinds == VALUE_KINDS ? 8 : 4);
    raw.bitmap_at = has_bitmaps ? raw.address_at - pointer : 0;
    raw.bitmap_size_at = has_bitmaps ? after_sites : 0;
    raw.record_size = (uint32_t)padded(after_sites + (has_bitmaps ? sizeof(uint32_t) : 0));
    raw.vtable_size = (uint32_t)padded(WORD + pointer + sizeof(uint32_t));
    return raw;
}
