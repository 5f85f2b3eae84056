// What differs between compilers: the tables of file versions and counter kinds.
#pragma once

#include "merge/base/base.h"

#define GCDA_MAGIC 0x67636461U
#define GCNO_MAGIC 0x67636e6fU
#define TAG_FUNCTION 0x01000000U
#define TAG_FIRST_COUNTER 0x01a10000U
#define TAG_COUNTER_STEP 0x00020000U
#define TAG_OBJECT_SUMMARY 0xa1000000U
#define TAG_PROGRAM_SUMMARY 0xa3000000U

// In tag order. The values are stored.
typedef enum {
    KIND_ARCS,
    KIND_INTERVAL,
    KIND_POW2,
    KIND_TOPN,
    KIND_INDIRECT_CALL,
    KIND_AVERAGE,
    KIND_IOR,
    KIND_TIME,
    KIND_CONDITIONS,
    KIND_PATHS,
    KIND_SAMPLES, // these two are gmon.out's, and have no tag
    KIND_CALLS,
    KIND_COUNT,
} Kind;

typedef enum { RULE_ADD, RULE_OR, RULE_EARLIEST, RULE_VALUES } MergeRule;

typedef struct {
    const char *name;
    MergeRule rule;
} KindInfo;

extern const KindInfo kinds[KIND_COUNT];

// How one site of a value list is laid out.
typedef enum {
    LIST_SINGLE,     // value, count, total
    LIST_FOUR_SLOTS, // total, then four pairs of value and count
    LIST_COUNTED,    // total, n, then n pairs
} ListShape;

// Counters per site, for the two shapes where that is fixed.
static inline uint64_t list_width(ListShape shape)
{
    return shape == LIST_SINGLE ? 3 : 9;
}

// The values are stored.
typedef enum {
    DIALECT_GCC_9,
    DIALECT_GCC_10,
    DIALECT_GCC_11,
    DIALECT_GCC_12,
    DIALECT_GCC_14,
    DIALECT_GCC_15,
    DIALECT_CLANG,
    DIALECT_CLANG_AS_GCC, // clang with a GCC version word, such as B11*
    DIALECT_GMON,
    DIALECT_COUNT,
} DialectId;

typedef struct {
    uint8_t first_major; // a GCC row holds from this version up to the next row
    uint8_t length_unit; // bytes per unit of a record's length
    uint8_t kind_count;  // later kinds are unknown in this version
    ListShape lists;
    bool has_checksum; // a fourth header word
    bool omits_zeros;  // all-zero counters are a negative length with no payload
    bool clang;        // the summary comes last, and the stamp is a hash rather than a time
} Dialect;

extern const Dialect dialects[DIALECT_COUNT];

// The row for a version word, or DIALECT_COUNT. Only the place of the summary tells
// DIALECT_CLANG_AS_GCC apart, so it is never the answer.
DialectId dialect_of_version(uint32_t version);

typedef struct {
    char text[24];
} VersionText;

VersionText version_text(uint32_t version);                     // "B22*"
VersionText compiler_name(DialectId dialect, uint32_t version); // "GCC 12.2"
