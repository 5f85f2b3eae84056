// Follows LLVM's runtime as it writes a raw image. It writes each section straight from memory,
// which tells where the counters are, however the program was stripped.
#pragma once

#include "tools/preload/system.h"

enum { LLVM_HEADER_WORDS_MAX = 19 };

// Start from {0}, but for the module's extent.
typedef struct {
    uintptr_t start, end;
    uint64_t header[LLVM_HEADER_WORDS_MAX];
    size_t written;
    const uint8_t *records;
    uint8_t *counters, *bitmaps;
    size_t function_count, counter_count, record_size, values_offset;
    bool has_vtable_sites; // Its records have room for their number.
    bool has_only_words;   // Its counters have 64 bits, and it has no bitmaps.
} LlvmImage;

enum { LLVM_CALL_TARGETS, LLVM_SIZES, LLVM_VTABLES, LLVM_VALUE_KINDS };

// It is laid out as in the runtime.
typedef struct LlvmValue {
    uint64_t value, count;
    struct LlvmValue *next;
} LlvmValue;

typedef struct {
    uint64_t key, hash;
    const uint64_t *counters;
    uintptr_t address;        // 0 if nothing can call it indirectly
    LlvmValue *const *values; // a chain for each site of each kind; NULL until one has a value
    uint32_t counter_count;
    uint16_t sites[LLVM_VALUE_KINDS];
} LlvmFunction;

// The pointer to the counters is relative to the record.
static inline LlvmFunction llvm_function(const LlvmImage *image, size_t index)
{
    const uint8_t *record = image->records + index * image->record_size;
    const uint64_t *hashes = (const uint64_t *)record;
    const uintptr_t *pointers = (const uintptr_t *)(record + image->values_offset);
    const uint32_t *count = (const uint32_t *)(pointers + 1);
    const uint16_t *sites = (const uint16_t *)(count + 1);
    return (LlvmFunction){hashes[0],
                          hashes[1],
                          (const uint64_t *)(record + *(const intptr_t *)(hashes + 2)),
                          pointers[-1],
                          (LlvmValue *const *)pointers[0],
                          *count,
                          {sites[0], sites[1], image->has_vtable_sites ? sites[2] : 0}};
}

#pragma GCC visibility push(hidden)

void llvm_image_note(LlvmImage *image, const void *bytes, size_t size);

// Whether the engine can add such images, as far as the header tells.
bool llvm_image_is_mergeable(const LlvmImage *image);

// For a mergeable image: sets the module's counts to zero.
void llvm_image_clear_counts(const LlvmImage *image);

#pragma GCC visibility pop
