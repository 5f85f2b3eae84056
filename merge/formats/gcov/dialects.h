// What differs between the versions of GCC and clang.
#pragma once

#include "merge/formats/format.h"

#define GCDA_MAGIC 0x67636461U
#define GCNO_MAGIC 0x67636e6fU
#define CLANG_VERSION 0x3430382aU    // "408*", which GCC 4.8 writes too
#define CLANG_10_VERSION 0x3430322aU // "402*"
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
    DIALECT_GCC_4_7 = 9,
    DIALECT_GCC_4_8,
    DIALECT_GCC_4_9,
    DIALECT_GCC_5,
    DIALECT_GCC_7,
    DIALECT_GCC_8,
    DIALECT_CLANG_10, // and older
} GcovDialectId;

typedef struct {
    Dialect common;
    uint16_t first_release; // A row for GCC holds from this version up to the next row's.
    uint8_t length_unit;    // bytes per unit of a record's length
    uint8_t kind_count;     // Later kinds are unknown in this version.
    bool has_checksum;      // The header has a fourth word.
    bool omits_zeros;       // Counters that are all zero are a negative length with no payload.
    bool clang;             // The summary comes last, and two zero words end the file.
    bool has_delta; // An unused kind has the tag after KIND_TOPN's, so the later tags are higher.
    bool has_histogram; // in each program summary
} GcovDialect;

// A version as a number that can be compared, and the ones at which the files changed.
#define RELEASE(major, minor) ((major)*100 + (minor))
enum {
    RELEASE_WITH_CFG_CHECKSUM = RELEASE(4, 7),
    RELEASE_WITH_LAST_LINE = RELEASE(8, 0),      // gcov then also counts lines by their loops
    RELEASE_WITH_OBJECT_SUMMARY = RELEASE(9, 0), // and with the directory in the notes
};

// 0 if the word is not a version.
unsigned gcov_release(uint32_t version);

// For a dialect of this format.
static inline const GcovDialect *gcov_dialect(const Dialect *dialect)
{
    return (const GcovDialect *)dialect;
}

const Dialect *gcov_find_dialect(uint32_t id);

// NULL for an unknown version. clang can write any version word, so only the rest of a file tells
// for sure whose it is. The first goes by the likelier writer, and the others give each one's.
const GcovDialect *gcov_dialect_of_version(uint32_t version);
const GcovDialect *gcov_dialect_of_gcc(uint32_t version);
const GcovDialect *gcov_dialect_of_clang(uint32_t version);

VersionText gcov_name_of_gcc(uint32_t version);
VersionText gcov_compiler_name(const Dialect *dialect, uint32_t version);
