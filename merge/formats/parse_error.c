#include "merge/formats/parse_error.h"

#include "merge/formats/format.h"

#include <elf.h>

static char *describe_unmergeable(ParseError error)
{
    static const char *const causes[] = {
        [UNMERGEABLE_BYTE_ORDER] = "in big-endian byte order",
        [UNMERGEABLE_TEMPORAL] = "with temporal traces",
        [UNMERGEABLE_CORRELATED] = "that must be correlated with its program",
        [UNMERGEABLE_KIND] = "with an unknown kind of data",
    };
    return error.word == UNMERGEABLE_VERSION
               ? g_strdup_printf("an LLVM profile of version %zu, which gcdafs cannot merge",
                                 error.offset)
               : g_strdup_printf("an LLVM profile %s, which gcdafs cannot merge",
                                 causes[error.word]);
}

// Says what a file seems to be instead, judging by its first four bytes.
static const char *seeming_kind(uint32_t word)
{
    const uint32_t stored = GUINT32_TO_LE(word);
    const char *bytes = (const char *)&stored;
    if (word == 0)
        return ": it starts with zeros";
    if (memcmp(bytes, ELFMAG, SELFMAG) == 0)
        return ": it is a program, a library or an object file";
    for (size_t i = 0; i < sizeof stored; i++)
        if (!g_ascii_isprint(bytes[i]) && !g_ascii_isspace(bytes[i]))
            return "";
    return ": it starts with text";
}

char *parse_error_describe(ParseError error)
{
    switch (error.kind) {
    case PARSE_OK:
        break;
    case PARSE_BAD_MAGIC:
        return g_strconcat("not a profile file", seeming_kind(error.word), NULL);
    case PARSE_WRONG_NAME:
        return g_strdup_printf("it is a %s file, under the name of another format",
                               format_find_dialect(error.word)->format->ending);
    case PARSE_CUT_SHORT:
        return error.offset ? g_strdup_printf("cut short at byte %zu", error.offset)
                            : g_strdup("empty");
    case PARSE_NEEDS_NOTES:
        return g_strdup_printf("cut short at byte %zu (a file from a kernel that clang built needs "
                               "its .gcno file to show that it is whole)",
                               error.offset);
    case PARSE_UNKNOWN_VERSION:
        return g_strdup_printf("of version '%s', which is unknown to this gcdafs",
                               version_text(error.word).text);
    case PARSE_UNMERGEABLE:
        return describe_unmergeable(error);
    case PARSE_BAD_FUNCTION_NAMES:
        return g_strdup_printf("the names of the module at byte %zu are damaged, or past the limit "
                               "of %zu MiB",
                               error.offset, IMAGE_SIZE_MAX / MIB);
    case PARSE_SEVERAL_MODULES:
        return g_strdup_printf("more follows its module at byte %zu; a file of several needs "
                               "another name",
                               error.offset);
    case PARSE_UNKNOWN_RECORD:
        return g_strdup_printf("unknown counter kind or record %08x at byte %zu", error.word,
                               error.offset);
    case PARSE_BAD_RECORD:
        return g_strdup_printf("malformed record %08x at byte %zu", error.word, error.offset);
    case PARSE_NEGATIVE_COUNT:
        return g_strdup_printf("negative count in record %08x at byte %zu", error.word,
                               error.offset);
    case PARSE_TOO_LARGE:
        return g_strdup_printf("past the limit of %zu MiB, %u functions or %u counters in one file",
                               IMAGE_SIZE_MAX / MIB, FUNCTIONS_MAX, COUNTERS_MAX);
    case PARSE_TOO_MANY_PROGRAMS:
        return g_strdup_printf("past the limit of %u programs that share one object", PROGRAMS_MAX);
    case PARSE_SPELLED_OUT:
        return g_strdup("a profile that is encoded as text; decode it first, as with 'xxd -r -p'");
    case PARSE_NO_STREAM:
        return g_strconcat("not a stream from -fprofile-info-section", seeming_kind(error.word),
                           NULL);
    case PARSE_BAD_NAME:
        return g_strdup_printf("the name at byte %zu is not that of a .gcda file, or is past the "
                               "limit of %d bytes",
                               error.offset, STREAM_NAME_MAX);
    case PARSE_TWO_BUILDS:
        return g_strdup_printf("the object at byte %zu comes earlier from another build; split the "
                               "stream where the program changed",
                               error.offset);
    case PARSE_TOO_MANY_FILES:
        return g_strdup_printf("past the limit of %d objects in one stream", STREAM_FILES_MAX);
    }
    return g_strdup("no error");
}
