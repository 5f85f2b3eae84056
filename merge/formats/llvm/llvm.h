// LLVM's instrumentation profiles: the raw files that runtimes write, and the indexed ones that
// compilers read. Only little-endian targets are known.
//
// A function has a record of counters, then one for its MC/DC bitmap with a counter for each byte,
// then one for each kind of value; all but the first only if it needs them. Its two checksums are
// the halves of its hash. Targets of calls and vtables are the hashes of their names.
#pragma once

#include "merge/formats/modules.h"

extern const Format llvm_format;

#define RAW_MAGIC UINT64_C(0xff6c70726f667281)
#define NARROW_RAW_MAGIC UINT64_C(0xff6c70726f665281) // with pointers of 32 bits
#define INDEX_MAGIC UINT64_C(0x8169666f72706cff)

enum { RAW_OLDEST = 8, RAW_NEWEST = 11, INDEX_OLDEST = 7, INDEX_NEWEST = 14 };

// Layout.version holds the version of the file, and these. The flags are bits 55 to 63 of the
// file's version word.
enum {
    VERSION_NUMBER = 0xff,
    VERSION_NARROW = 1 << 8,
    VERSION_INDEXED = 1 << 9,
    VERSION_HAD_VARIANTS = 1 << 10, // see IndexVersion

    FLAG_LOOP_ENTRIES = 1 << 16,
    FLAG_IR = 1 << 17,
    FLAG_CONTEXT = 1 << 18,
    FLAG_ENTRY_FIRST = 1 << 19,
    FLAG_CORRELATED = 1 << 20,
    FLAG_BYTES = 1 << 21,
    FLAG_ENTRY_ONLY = 1 << 22,
    FLAG_MEMORY = 1 << 23,
    FLAG_TEMPORAL = 1 << 24,
    ALL_FLAGS = 0x1ff << 16,
    FLAG_SHIFT = 55 - 16,
};

enum { WORD = sizeof(uint64_t) };

static inline uint64_t load_word(const uint8_t *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

static inline uint64_t padded(uint64_t size)
{
    return (size + WORD - 1) / WORD * WORD;
}

static inline uint64_t version_word(uint32_t number, uint32_t flags)
{
    return number | (uint64_t)(flags & ALL_FLAGS) << FLAG_SHIFT;
}

// Gives the number and flags of a file's version word, unless such files cannot be merged.
ParseError llvm_read_version(uint64_t word, uint32_t oldest, uint32_t newest, uint32_t *version);

const Dialect *llvm_dialect(uint32_t version);

// Parses the image at `*at`, and moves that past it. It does not look into the names.
ParseError raw_parse(Counts *counts, Span file, size_t *at, bool is_continuous);
GBytes *raw_write(const Tally *tally);

ParseError index_parse(Counts *counts, Span file);
