// What the preload library tells of an object whose counters it hands over without a file. It is
// all numbers: whether clang made it, version, stamp, checksum, a bit for each kind in use, and how
// many functions follow. Each has its key, two checksums, and the size of its record of each kind.
#include "merge/formats/gcov/dialects.h"
#include "merge/formats/gcov/gcov.h"

#include "merge/base/wire.h"

static void parse_functions(Layout *layout, uint32_t kinds_in_use, Wire *in)
{
    uint64_t counters_left = COUNTERS_MAX;
    for (uint32_t i = 0; i < layout->function_count; i++) {
        Function *function = &layout->functions[i];
        *function = (Function){.key = wire_get_u32(in), .first_record = layout->record_count};
        function->line_checksum = wire_get_u32(in);
        function->cfg_checksum = wire_get_u32(in);
        for (uint32_t left = kinds_in_use; left; left &= left - 1, function->record_count++) {
            const uint32_t size = (uint32_t)wire_get_up_to(in, counters_left);
            counters_left -= size;
            layout->records[layout->record_count++] = (Record){(Kind)__builtin_ctz(left), size};
        }
    }
}

bool gcov_parse_description(Counts *counts, Span description)
{
    Wire in = wire_open(description);
    Layout *layout = &counts->layout;
    const bool by_clang = wire_get_up_to(&in, 1);
    layout->version = wire_get_u32(&in);
    counts->stamp = wire_get_u32(&in);
    layout->checksum = wire_get_u32(&in);
    const uint32_t kinds_in_use = wire_get_u32(&in);
    const uint32_t functions = wire_get_length(&in);
    const GcovDialect *dialect = gcov_dialect_of_version(layout->version);
    if (dialect && by_clang && !dialect->has_checksum)
        dialect = gcov_dialect_of_clang(layout->version);
    const size_t records = (size_t)functions * (size_t)__builtin_popcount(kinds_in_use);
    if (!dialect || dialect->clang != by_clang || dialect->common.has_own_records ||
        kinds_in_use >> dialect->kind_count || (layout->checksum && !dialect->has_checksum) ||
        functions == 0 || functions > FUNCTIONS_MAX || records > wire_left(&in))
        return false;
    layout->dialect = &dialect->common;
    layout->functions = g_new(Function, layout->function_count = counts->function_room = functions);
    layout->records = g_new(Record, counts->record_room = (uint32_t)records);
    counts->payloads = g_new0(const uint8_t *, records);
    parse_functions(layout, kinds_in_use, &in);
    return !in.failed && wire_left(&in) == 0;
}
