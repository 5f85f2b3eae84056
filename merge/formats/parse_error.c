#include "merge/formats/parse_error.h"

#include "merge/formats/format.h"

char *parse_error_describe(ParseError error)
{
    switch (error.kind) {
    case PARSE_OK:
        break;
    case PARSE_BAD_MAGIC:
        return g_strdup_printf("not a profile file (it starts with %08x)", error.word);
    case PARSE_WRONG_NAME:
        return g_strdup_printf("it is a %s file, under the name of another format",
                               format_find_dialect(error.word)->format->ending);
    case PARSE_CUT_SHORT:
        return error.offset ? g_strdup_printf("cut short at byte %zu", error.offset)
                            : g_strdup("empty");
    case PARSE_UNKNOWN_VERSION:
        return g_strdup_printf(
            "unknown format version '%s' (GCC 4.7 and later and clang are known)",
            version_text(error.word).text);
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
    }
    return g_strdup("no error");
}
