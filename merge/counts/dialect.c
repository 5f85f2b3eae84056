#include "merge/counts/dialect.h"

#define CLANG_VERSION 0x3430382aU // "408*"

const KindInfo kinds[KIND_COUNT] = {
    [KIND_ARCS] = {"arcs", RULE_ADD},
    [KIND_INTERVAL] = {"interval", RULE_ADD},
    [KIND_POW2] = {"pow2", RULE_ADD},
    [KIND_TOPN] = {"topn", RULE_VALUES},
    [KIND_INDIRECT_CALL] = {"indirect-call", RULE_VALUES},
    [KIND_AVERAGE] = {"average", RULE_ADD},
    [KIND_IOR] = {"ior", RULE_OR},
    [KIND_TIME] = {"first-run-time", RULE_EARLIEST},
    [KIND_CONDITIONS] = {"conditions", RULE_OR},
    [KIND_PATHS] = {"paths", RULE_OR},
    [KIND_SAMPLES] = {"samples", RULE_ADD},
    [KIND_CALLS] = {"calls", RULE_VALUES},
};

// clang-format off
const Dialect dialects[DIALECT_COUNT] = {
    //                        from unit kinds                lists            checksum zeros  clang
    [DIALECT_GCC_9]        = { 9,  4,   KIND_TIME + 1,       LIST_SINGLE,     false,   false, false},
    [DIALECT_GCC_10]       = {10,  4,   KIND_TIME + 1,       LIST_FOUR_SLOTS, false,   false, false},
    [DIALECT_GCC_11]       = {11,  4,   KIND_TIME + 1,       LIST_COUNTED,    false,   true,  false},
    [DIALECT_GCC_12]       = {12,  1,   KIND_TIME + 1,       LIST_COUNTED,    true,    true,  false},
    [DIALECT_GCC_14]       = {14,  1,   KIND_CONDITIONS + 1, LIST_COUNTED,    true,    true,  false},
    [DIALECT_GCC_15]       = {15,  1,   KIND_PATHS + 1,      LIST_COUNTED,    true,    true,  false},
    [DIALECT_CLANG]        = { 0,  4,   KIND_ARCS + 1,       LIST_COUNTED,    false,   false, true},
    [DIALECT_CLANG_AS_GCC] = { 0,  4,   KIND_ARCS + 1,       LIST_COUNTED,    false,   false, true},
    [DIALECT_GMON]         = { 0,  1,   KIND_CALLS + 1,      LIST_COUNTED,    false,   false, false},
};
// clang-format on

// The word is four characters: 'A' + major / 10, major % 10, minor, release phase.
static unsigned major_of(uint32_t version)
{
    const char tens = (char)(version >> 24);
    const char ones = (char)(version >> 16);
    if (!g_ascii_isupper(tens) || !g_ascii_isdigit(ones))
        return 0;
    return (unsigned)((tens - 'A') * 10 + (ones - '0'));
}

DialectId dialect_of_version(uint32_t version)
{
    if (version == CLANG_VERSION)
        return DIALECT_CLANG;
    const unsigned major = major_of(version);
    for (DialectId id = DIALECT_COUNT; id-- > 0;)
        if (dialects[id].first_major && major >= dialects[id].first_major)
            return id;
    return DIALECT_COUNT;
}

VersionText version_text(uint32_t version)
{
    VersionText name = {{0}};
    for (int i = 0; i < 4; i++) {
        name.text[i] = (char)(version >> (24 - 8 * i));
        if (!g_ascii_isgraph(name.text[i]))
            name.text[i] = '?';
    }
    return name;
}

VersionText compiler_name(DialectId dialect, uint32_t version)
{
    if (dialect == DIALECT_GMON)
        return (VersionText){"-pg"};
    VersionText name = {"clang"};
    if (!dialects[dialect].clang)
        g_snprintf(name.text, sizeof name.text, "GCC %u.%c", major_of(version),
                   version_text(version).text[2]);
    return name;
}
