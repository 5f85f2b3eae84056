// The indexed format: a header, a summary of all counts, buckets of functions by the hash of their
// name, a table of the buckets, and from version 9 on sections of which gcdafs needs one.
#pragma once

#include "merge/base/keyed.h"
#include "merge/formats/llvm/shape.h"

// The words of the newest header. Those after the hash's type are offsets.
typedef enum {
    INDEX_AT_MAGIC,
    INDEX_AT_VERSION,
    INDEX_AT_UNUSED,
    INDEX_AT_HASH_TYPE,
    INDEX_AT_TABLE,
    INDEX_AT_MEMORY_PROFILE,
    INDEX_AT_BINARY_IDS,
    INDEX_AT_TRACES,
    INDEX_AT_VTABLE_NAMES,
    INDEX_FIELDS,
} IndexField;

enum {
    INDEX_WITH_BITMAPS = 11,
    INDEX_WITH_VTABLES = 12, // It also lays out bitmaps as clang 19 does.
    INDEX_WITH_SHORT_HASHES = 13,
    INDEX_WITH_UNIFORMITY = 14,
};

static inline uint32_t index_field_count(uint32_t number)
{
    return number >= INDEX_WITH_VTABLES ? INDEX_FIELDS
                                        : INDEX_AT_MEMORY_PROFILE + MIN(number, 10) - INDEX_OLDEST;
}

// From version 22 on, clang's front end keeps this many bits of a function's hash. In a profile
// from the IR, the next bit marks the counts of the context-sensitive stage.
enum { SHORT_HASH_BITS = 60, HASH_VARIANTS = 1 << (64 - SHORT_HASH_BITS) };

// A compiler refuses a version that is newer than itself, and misreads some older ones in silence.
typedef struct {
    uint32_t number;
    // The data may be clang 22's or an older one's. In an older version, clang 22 looks for all 64
    // bits of a hash, so a function whose hash may have been cut is written under each that it may
    // have had.
    bool has_variants;
} IndexVersion;

IndexVersion index_version_for(const IndexPart *parts, uint32_t count);
bool hash_may_be_cut(uint64_t hash);

// The summary from which compilers tell hot code. Start from {0}.
typedef struct {
    uint64_t functions, counters, largest_first, largest_other, total;
    KeyedList counts; // those that are not zero
} IndexSummary;

enum { SUMMARY_FIGURES = 6, SUMMARY_CUTOFFS = 16 };
enum { SUMMARY_WORDS = 2 + SUMMARY_FIGURES + 3 * SUMMARY_CUTOFFS };

void index_summary_add(IndexSummary *summary, const FunctionCounts *function);

// Writes SUMMARY_WORDS, and frees what the summary holds.
void index_summary_finish(IndexSummary *summary, uint8_t *out);
