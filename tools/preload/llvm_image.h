// Where the parts of a module's raw image lie in memory. LLVM's runtime writes each section
// straight from there, so following one of its dumps tells that, however the program was stripped.
#pragma once

#include "tools/preload/memory.h"

enum { LLVM_HEADER_WORDS_MAX = 19 };

// In the order of a file.
typedef enum {
    LLVM_RECORDS,
    LLVM_COUNTERS,
    LLVM_BITMAPS,
    LLVM_NAMES,
    LLVM_VTABLE_RECORDS,
    LLVM_VTABLE_NAMES,
    LLVM_SECTIONS,
} LlvmSection;

// Start from {0}, but for the extent of `memory`.
typedef struct {
    Module memory;
    uint64_t header[LLVM_HEADER_WORDS_MAX];
    size_t written;
    uintptr_t addresses[LLVM_SECTIONS]; // 0 until they are found
    bool is_file;                       // `memory` is a mapped file, which has no values.
} LlvmImage;

// An image whose sections this process can read, be they its own or a copy.
typedef struct {
    const LlvmImage *image;
    const uint8_t *sections[LLVM_SECTIONS];
    size_t offsets[LLVM_SECTIONS + 1], sizes[LLVM_SECTIONS]; // in a file; the values come last
    size_t header_size, function_count, record_size, values_offset;
    uintptr_t counters_delta;
    uintptr_t chains_mask; // 0 if the records lead to no values
    bool has_vtable_sites; // Its records have room for their number.
    bool has_only_words;   // Its counters have 64 bits, and it has no bitmaps.
    bool is_for_pgo;       // Its counters were placed in the IR, so no report has lines for them.
} LlvmView;

typedef enum { LLVM_CALL_TARGETS, LLVM_SIZES, LLVM_VTABLES, LLVM_VALUE_KINDS } LlvmValueKind;

typedef struct {
    uint64_t key, hash;
    uintptr_t counters; // an offset in their section
    uintptr_t address;  // 0 if nothing can call it indirectly
    uintptr_t chains;   // of values, one for each site of each kind; 0 until one has a value
    uint32_t counter_count;
    uint16_t sites[LLVM_VALUE_KINDS];
} LlvmFunction;

// The pointer to the counters is relative to the record.
static inline LlvmFunction llvm_function(const LlvmView *view, size_t index)
{
    const size_t offset = index * view->record_size;
    const uint8_t *record = view->sections[LLVM_RECORDS] + offset;
    const uint64_t *hashes = (const uint64_t *)record;
    const uintptr_t *pointers = (const uintptr_t *)(record + view->values_offset);
    const uint32_t *count = (const uint32_t *)(pointers + 1);
    const uint16_t *sites = (const uint16_t *)(count + 1);
    return (LlvmFunction){hashes[0],
                          hashes[1],
                          *(const uintptr_t *)(hashes + 2) + offset - view->counters_delta,
                          pointers[-1],
                          pointers[0] & view->chains_mask,
                          *count,
                          {sites[0], sites[1], view->has_vtable_sites ? sites[2] : 0}};
}

#pragma GCC visibility push(hidden)

// For each piece that the runtime writes.
void llvm_image_note(LlvmImage *image, const void *bytes, size_t size);

// For the mapping of a file that starts with an image.
LlvmImage llvm_image_of_file(Room file);

// False unless the engine can add such images, as far as the header tells, and all is there.
bool llvm_image_view(const LlvmImage *image, LlvmView *view);

bool llvm_image_has_counts(const LlvmView *view);
void llvm_image_clear_counts(const LlvmView *view);

#pragma GCC visibility pop
