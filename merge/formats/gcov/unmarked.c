// Linux's debugfs and Zephyr write neither a summary nor an end mark. This tells their files from
// those of a runtime that were cut at a record's end.
#include "merge/formats/gcov/dialects.h"
#include "merge/formats/gcov/gcov.h"

// CRC-32 with the high bit first, and no inversion.
static uint32_t add_to_checksum(uint32_t checksum, uint32_t word)
{
    checksum ^= word;
    for (int bit = 0; bit < 32; bit++)
        checksum = checksum << 1 ^ (checksum >> 31 ? 0x04c11db7U : 0);
    return checksum;
}

static uint32_t checksum_of_functions(const Layout *layout)
{
    uint32_t checksum = 0;
    for (uint32_t i = 0; i < layout->function_count; i++) {
        checksum = add_to_checksum(checksum, (uint32_t)layout->functions[i].key);
        checksum = add_to_checksum(checksum, layout->functions[i].line_checksum);
        checksum = add_to_checksum(checksum, layout->functions[i].cfg_checksum);
    }
    return checksum;
}

// Both write every kind of counter for every function, and zeros too.
static bool has_all_records(const Layout *layout, size_t size)
{
    uint64_t counters = 0;
    for (uint32_t i = 0; i < layout->record_count; i++)
        counters += layout->records[i].size;
    for (uint32_t i = 0; i < layout->function_count; i++) {
        const Function *function = &layout->functions[i];
        if (function->record_count != layout->functions[0].record_count ||
            layout_find_record(layout, function_records(function), KIND_ARCS) == NO_RECORD)
            return false;
    }
    return layout->function_count > 0 && counters <= size / sizeof(uint64_t);
}

ParseError gcov_judge_unmarked(Counts *counts, size_t size)
{
    Layout *layout = &counts->layout;
    const GcovDialect *dialect = gcov_dialect(layout->dialect);
    const ParseError cut_short = {PARSE_CUT_SHORT, 0, size};
    // Linux leaves the header's checksum zero.
    if (!has_all_records(layout, size) ||
        (layout->checksum && layout->checksum != checksum_of_functions(layout)))
        return cut_short;
    // GCC's runtime starts with the summary, so no cut of its files comes here. clang's ends with
    // it. Its keys start at 0, which GCC never uses.
    counts->lacks_end_mark =
        dialect->clang || (!dialect->has_checksum && layout->functions[0].key == 0);
    if (!counts->lacks_end_mark)
        return NO_PARSE_ERROR;
    if (!dialect->clang)
        layout->dialect = gcov_find_dialect(DIALECT_CLANG_AS_GCC);
    return layout->functions[0].record_count == 1 ? NO_PARSE_ERROR : cut_short;
}
