#include "merge/formats/parse_error.h"

#include "merge/counts/layout.h"

char *fault_describe(Fault fault)
{
    switch (fault.kind) {
    case FAULT_NONE:
        break;
    case FAULT_BAD_MAGIC:
        return g_strdup_printf("not a profile file (it starts with %08x)", fault.word);
    case FAULT_CUT_SHORT:
        return fault.offset ? g_strdup_printf("cut short at byte %zu", fault.offset)
                            : g_strdup("empty");
    case FAULT_UNKNOWN_VERSION:
        return g_strdup_printf("unknown format version '%s' (GCC 9 and later and clang are known)",
                               version_text(fault.word).text);
    case FAULT_UNKNOWN_RECORD:
        return g_strdup_printf("unknown counter kind or record %08x at byte %zu", fault.word,
                               fault.offset);
    case FAULT_BAD_RECORD:
        return g_strdup_printf("malformed record %08x at byte %zu", fault.word, fault.offset);
    case FAULT_NEGATIVE_COUNT:
        return g_strdup_printf("negative count in record %08x at byte %zu", fault.word,
                               fault.offset);
    case FAULT_TOO_LARGE:
        return g_strdup_printf("past the limit of %zu MiB, %u functions or %u counters in one file",
                               IMAGE_SIZE_MAX / MIB, FUNCTIONS_MAX, COUNTERS_MAX);
    }
    return g_strdup("no fault");
}
