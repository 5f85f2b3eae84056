#include "merge/formats/gcov/dialects.h"

#include "merge/formats/gcov/gcov.h"

#define CLANG_VERSION 0x3430382aU // "408*"

// GCC derives the key of a public function from its name alone.
#define KEY_OF_MAIN 108032747U

#define COMMON(number, last_kind, shape)                                                        \
    .format = &gcov_format, .id = (number), .kinds = (2U << (last_kind)) - 1, .lists = (shape), \
    .runs_limit = UINT32_MAX

// Since the header has a checksum, the runtime goes by that and not by the stamp.
#define GCC(number, major, unit, last_kind, shape, checksum, zeros)                            \
    {                                                                                          \
        {COMMON(number, last_kind, shape), .sum_max_limit = UINT32_MAX,                        \
         .key_of_main = KEY_OF_MAIN, .flow_is_exact = true, .adds_across_stamps = (checksum)}, \
            major, unit, (last_kind) + 1, checksum, zeros, false                               \
    }

// Its graphs have no arcs for calls that never return, so exit() alone upsets the flow.
#define CLANG(number, limit)                                                             \
    {                                                                                    \
        {COMMON(number, KIND_ARCS, LIST_COUNTED), .sum_max_limit = (limit),              \
         .stamp_is_a_hash = true, .adds_by_position = true, .keys_are_positions = true}, \
            0, 4, KIND_ARCS + 1, false, false, true                                      \
    }

// The rows for GCC are in the order of their versions.
// clang-format off
static const GcovDialect dialects[] = {
    //                  from unit last kind        lists            checksum omits zeros
    GCC(DIALECT_GCC_9,   9,  4,   KIND_TIME,       LIST_SINGLE,     false,   false),
    GCC(DIALECT_GCC_10, 10,  4,   KIND_TIME,       LIST_FOUR_SLOTS, false,   false),
    GCC(DIALECT_GCC_11, 11,  4,   KIND_TIME,       LIST_COUNTED,    false,   true),
    GCC(DIALECT_GCC_12, 12,  1,   KIND_TIME,       LIST_COUNTED,    true,    true),
    GCC(DIALECT_GCC_14, 14,  1,   KIND_CONDITIONS, LIST_COUNTED,    true,    true),
    GCC(DIALECT_GCC_15, 15,  1,   KIND_PATHS,      LIST_COUNTED,    true,    true),
    CLANG(DIALECT_CLANG, 0), // Its summary has no sum_max.
    CLANG(DIALECT_CLANG_AS_GCC, UINT32_MAX),
};
// clang-format on

const Dialect *gcov_find_dialect(uint32_t id)
{
    for (size_t i = 0; i < G_N_ELEMENTS(dialects); i++)
        if (dialects[i].common.id == id)
            return &dialects[i].common;
    return NULL;
}

// The word is four characters: 'A' + major / 10, major % 10, minor, release phase.
static unsigned major_of(uint32_t version)
{
    const char tens = (char)(version >> 24);
    const char ones = (char)(version >> 16);
    if (!g_ascii_isupper(tens) || !g_ascii_isdigit(ones))
        return 0;
    return (unsigned)((tens - 'A') * 10 + (ones - '0'));
}

const GcovDialect *gcov_dialect_of_version(uint32_t version)
{
    if (version == CLANG_VERSION)
        return gcov_dialect(gcov_find_dialect(DIALECT_CLANG));
    const unsigned major = major_of(version);
    for (size_t i = G_N_ELEMENTS(dialects); i-- > 0;)
        if (dialects[i].first_major && major >= dialects[i].first_major)
            return &dialects[i];
    return NULL;
}

VersionText gcov_compiler_name(const Dialect *dialect, uint32_t version)
{
    VersionText name = {"clang"};
    if (!gcov_dialect(dialect)->clang)
        g_snprintf(name.text, sizeof name.text, "GCC %u.%c", major_of(version),
                   version_text(version).text[2]);
    return name;
}
