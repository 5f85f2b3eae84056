// The block with one function's values, which is the same in raw and indexed files.
#pragma once

#include "merge/formats/llvm/shape.h"

typedef struct {
    uint32_t sites[VALUE_KINDS];
    const uint8_t *lengths[VALUE_KINDS]; // a byte for each site; the pairs follow, after padding
    uint32_t pairs[VALUE_KINDS];
    uint32_t size;
} ValueBlock;

// For the block at the start of `rest`.
ParseErrorKind value_block_read(ValueBlock *block, Span rest);

// Turns an address into the hash of a name, or the reverse.
typedef struct {
    uint64_t (*translate)(ValueKind kind, uint64_t value, void *context); // may be NULL
    void *context;
} Translation;

// The most bytes that the payloads of blocks take, which have this many sites and bytes together.
static inline size_t value_payloads_size(size_t sites, size_t bytes)
{
    return 2 * sites * WORD + bytes;
}

// Writes the payloads at `out`, for the records from `record` on. Returns their end.
uint8_t *value_block_store(const ValueBlock *block, Translation translation, Counts *counts,
                           uint32_t record, uint8_t *out);

// Each site gets its heaviest 255 values.
void value_block_write(const FunctionCounts *function, Translation translation, GByteArray *out);
