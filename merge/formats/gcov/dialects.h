// What differs between the versions of GCC and clang.
#pragma once

#include "merge/formats/format.h"

#define GCDA_MAGIC 0x67636461U
#define GCNO_MAGIC 0x67636e6fU
#define TAG_FUNCTION 0x01000000U
#define TAG_FIRST_COUNTER 0x01a10000U // The tags of the others follow in the order of Kind.
#define TAG_COUNTER_STEP 0x00020000U
#define TAG_OBJECT_SUMMARY 0xa1000000U
#define TAG_PROGRAM_SUMMARY 0xa3000000U

// The values are stored. 8 is taken by another format.
typedef enum {
    DIALECT_GCC_9,
    DIALECT_GCC_10,
    DIALECT_GCC_11,
    DIALECT_GCC_12,
    DIALECT_GCC_14,
    DIALECT_GCC_15,
    DIALECT_CLANG,
    DIALECT_CLANG_AS_GCC, // clang with a GCC version word, such as B11*
} GcovDialectId;

typedef struct {
    Dialect common;
    uint8_t first_major; // A row for GCC holds from this version up to the next row's.
    uint8_t length_unit; // bytes per unit of a record's length
    uint8_t kind_count;  // Later kinds are unknown in this version.
    bool has_checksum;   // The header has a fourth word.
    bool omits_zeros;    // Counters that are all zero are a negative length with no payload.
    bool clang;          // The summary comes last, and two zero words end the file.
} GcovDialect;

// For a dialect of this format.
static inline const GcovDialect *gcov_dialect(const Dialect *dialect)
{
    return (const GcovDialect *)dialect;
}

const Dialect *gcov_find_dialect(uint32_t id);

// NULL for an unknown version. It is never DIALECT_CLANG_AS_GCC, which only the rest of a file
// tells apart.
const GcovDialect *gcov_dialect_of_version(uint32_t version);

VersionText gcov_compiler_name(const Dialect *dialect, uint32_t version);
