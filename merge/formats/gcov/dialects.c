#include "merge/formats/gcov/dialects.h"

#include "merge/formats/gcov/gcov.h"
#include "merge/formats/gcov/programs.h"

// GCC derives the key of a public function from its name alone.
#define KEY_OF_MAIN 108032747U

#define COMMON(number, last_kind, more_kinds, shape)                                           \
    .format = &gcov_format, .id = (number), .kinds = ((2U << (last_kind)) - 1) | (more_kinds), \
    .lists = (shape), .runs_limit = UINT32_MAX

// Since the header has a checksum, the runtime goes by that and not by the stamp.
#define GCC(number, major, unit, last_kind, shape, checksum, zeros)                            \
    {                                                                                          \
        {COMMON(number, last_kind, 0, shape), .sum_max_limit = UINT32_MAX,                     \
         .key_of_main = KEY_OF_MAIN, .flow_is_exact = true, .adds_across_stamps = (checksum)}, \
            RELEASE(major, 0), unit, (last_kind) + 1, checksum, zeros, false                   \
    }

// Before GCC 5, functions are numbered in order. From 8 on, the arcs that seem hot get no counter.
#define OLD_GCC(number, major, minor, last_kind, delta, histogram)                  \
    {                                                                               \
        {COMMON(number, last_kind, 1U << KIND_SUMMARY, LIST_SINGLE),                \
         .sum_max_limit = COUNT_MAX,                                                \
         .key_of_main = (major) < 5 ? 0 : KEY_OF_MAIN,                              \
         .summary = &program_rules,                                                 \
         .has_own_records = true,                                                   \
         .keys_are_positions = (major) < 5,                                         \
         .counts_other_arcs = (major) < 8,                                          \
         .flow_is_exact = true},                                                    \
            RELEASE(major, minor), 4, (last_kind) + 1, .has_delta = (delta),        \
                                                       .has_histogram = (histogram) \
    }

// Its graphs have no arcs for calls that never return, so exit() alone upsets the flow.
#define CLANG(number, limit, names)                  \
    {                                                \
        {COMMON(number, KIND_ARCS, 0, LIST_COUNTED), \
         .sum_max_limit = (limit),                   \
         .names_functions = (names),                 \
         .stamp_is_a_hash = true,                    \
         .counts_as_written = true,                  \
         .adds_by_position = true,                   \
         .keys_are_positions = true},                \
            0, 4, KIND_ARCS + 1, false, false, true  \
    }

// The rows for GCC are in the order of their versions, and clang's three follow.
// clang-format off
static const GcovDialect dialects[] = {
    //                       from  last kind  delta  histogram
    OLD_GCC(DIALECT_GCC_4_7, 4, 7, KIND_IOR,  true,  false),
    OLD_GCC(DIALECT_GCC_4_8, 4, 8, KIND_IOR,  true,  true),
    OLD_GCC(DIALECT_GCC_4_9, 4, 9, KIND_TIME, true,  true),
    OLD_GCC(DIALECT_GCC_5,   5, 0, KIND_TIME, true,  true),
    OLD_GCC(DIALECT_GCC_7,   7, 0, KIND_TIME, false, true),
    OLD_GCC(DIALECT_GCC_8,   8, 0, KIND_TIME, false, true),
    //                  from unit last kind        lists            checksum omits zeros
    GCC(DIALECT_GCC_9,   9,  4,   KIND_TIME,       LIST_SINGLE,     false,   false),
    GCC(DIALECT_GCC_10, 10,  4,   KIND_TIME,       LIST_FOUR_SLOTS, false,   false),
    GCC(DIALECT_GCC_11, 11,  4,   KIND_TIME,       LIST_COUNTED,    false,   true),
    GCC(DIALECT_GCC_12, 12,  1,   KIND_TIME,       LIST_COUNTED,    true,    true),
    GCC(DIALECT_GCC_14, 14,  1,   KIND_CONDITIONS, LIST_COUNTED,    true,    true),
    GCC(DIALECT_GCC_15, 15,  1,   KIND_PATHS,      LIST_COUNTED,    true,    true),
    CLANG(DIALECT_CLANG, 0, false), // Its summary has no sum_max.
    CLANG(DIALECT_CLANG_AS_GCC, UINT32_MAX, false),
    CLANG(DIALECT_CLANG_10, 0, true),
};
// clang-format on

enum { GCC_ROWS = G_N_ELEMENTS(dialects) - 3 };

const Dialect *gcov_find_dialect(uint32_t id)
{
    for (size_t i = 0; i < G_N_ELEMENTS(dialects); i++)
        if (dialects[i].common.id == id)
            return &dialects[i].common;
    return NULL;
}

// The word is four characters. From GCC 7 on they are 'A' + major / 10, major % 10, the minor
// version and the release phase. Before, one is for the major version and two for the minor.
unsigned gcov_release(uint32_t version)
{
    const unsigned first = version >> 24;
    const unsigned second = (version >> 16 & UINT8_MAX) - '0';
    const unsigned third = (version >> 8 & UINT8_MAX) - '0';
    if (second > 9)
        return 0;
    if (first >= 'A' && first <= 'Z')
        return RELEASE((first - 'A') * 10 + second, MIN(third, 99));
    return first >= '0' && first <= '7' && third <= 9 ? RELEASE(first - '0', second * 10 + third)
                                                      : 0;
}

const GcovDialect *gcov_dialect_of_gcc(uint32_t version)
{
    const unsigned release = gcov_release(version);
    for (size_t i = GCC_ROWS; i-- > 0;)
        if (release >= dialects[i].first_release)
            return &dialects[i];
    return NULL;
}

const GcovDialect *gcov_dialect_of_clang(uint32_t version)
{
    return &dialects[GCC_ROWS + (gcov_release(version) >= RELEASE_WITH_OBJECT_SUMMARY)];
}

const GcovDialect *gcov_dialect_of_version(uint32_t version)
{
    const bool clangs = version == CLANG_VERSION || version == CLANG_10_VERSION;
    return clangs ? &dialects[GCC_ROWS] : gcov_dialect_of_gcc(version);
}

VersionText gcov_name_of_gcc(uint32_t version)
{
    VersionText name;
    const unsigned release = gcov_release(version);
    g_snprintf(name.text, sizeof name.text, "GCC %u.%u", release / RELEASE(1, 0),
               release % RELEASE(1, 0));
    return name;
}

VersionText gcov_compiler_name(const Dialect *dialect, uint32_t version)
{
    return gcov_dialect(dialect)->clang ? (VersionText){"clang"} : gcov_name_of_gcc(version);
}
