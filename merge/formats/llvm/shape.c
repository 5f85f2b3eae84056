#include "merge/formats/llvm/shape.h"

#include <libdeflate.h>

FunctionCounts function_counts(const Tally *tally, const Function *function)
{
    FunctionCounts found = {0};
    for (uint32_t i = 0; i < function->record_count; i++) {
        const Record record = tally->layout->records[function->first_record + i];
        const Block block = tally->blocks[function->first_record + i];
        if (record.kind == KIND_ARCS) {
            found.shape.counters = record.size;
            found.counters = block.counters;
        } else if (record.kind == KIND_CONDITIONS) {
            found.shape.bitmap_bytes = record.size;
            found.bitmap = block.counters;
        }
        for (ValueKind kind = 0; kind < VALUE_KINDS; kind++) {
            if (record.kind == kind_of_values[kind]) {
                found.shape.sites[kind] = record.size;
                found.lists[kind] = block.lists;
            }
        }
    }
    return found;
}

void layout_start(Counts *counts, uint32_t version)
{
    const Layout old = counts->layout;
    counts->layout = (Layout){.dialect = llvm_dialect(version),
                              .version = version,
                              .functions = old.functions,
                              .records = old.records,
                              .names = old.names};
    g_clear_pointer(&counts->for_next, g_free);
    counts->image = (Span){NULL, 0};
    counts->runs = 1;
    counts->sum_max = counts->arcs = 0;
    counts->lacks_end_mark = false;
}

void layout_make_room(Counts *counts)
{
    Layout *layout = &counts->layout;
    counts->function_room = MAX(counts->function_room, 2 * layout->function_count + 64);
    counts->record_room = MAX(counts->record_room, 2 * layout->record_count + 64);
    layout->functions = g_renew(Function, layout->functions, counts->function_room);
    layout->records = g_renew(Record, layout->records, counts->record_room);
    counts->payloads = g_renew(const uint8_t *, counts->payloads, counts->record_room);
}

// The checksum and the stamp together name the module.
void layout_seal(Counts *counts)
{
    Layout *layout = &counts->layout;
    layout->checksum =
        libdeflate_crc32(0, layout->functions, layout->function_count * sizeof(Function));
    // Given NULL, libdeflate would drop the version.
    const void *records = layout->records ? (const void *)layout->records : "";
    const uint32_t of_records =
        libdeflate_crc32(layout->version, records, layout->record_count * sizeof(Record));
    const uint32_t stamp = libdeflate_crc32(of_records, layout->names, layout->names_size);
    counts->stamp = MIN(stamp, UINT32_MAX - 1); // The last stands for a stamp that tells nothing.
}

// Where a record of this kind comes in its function, or 0 if files of this version have none.
static unsigned place_of(Kind kind, uint32_t version)
{
    const uint32_t number = version & VERSION_NUMBER;
    const bool indexed = version & VERSION_INDEXED;
    switch (kind) {
    case KIND_ARCS:
        return 1;
    case KIND_CONDITIONS:
        return number >= (indexed ? 11 : 9) ? 2 : 0;
    case KIND_INDIRECT_CALL:
        return 3;
    case KIND_TOPN:
        return 4;
    case KIND_VTABLES:
        return number >= (indexed ? 12 : 10) ? 5 : 0;
    default:
        return 0;
    }
}

static bool has_shape(const Layout *layout, const Function *function)
{
    unsigned last = 0;
    for (uint32_t i = 0; i < function->record_count; i++) {
        const Record record = layout->records[function->first_record + i];
        const unsigned place = place_of((Kind)record.kind, layout->version);
        if (place <= last || (i == 0 && record.kind != KIND_ARCS) || record.size == 0 ||
            (kinds[record.kind].rule == RULE_VALUES && record.size > UINT16_MAX))
            return false;
        last = place;
    }
    return last > 0;
}

bool layout_has_shapes(const Layout *layout)
{
    const bool indexed = layout->version & VERSION_INDEXED;
    if (layout->dialect != llvm_dialect(layout->version) ||
        llvm_read_version(version_word(layout->version & VERSION_NUMBER, layout->version),
                          indexed ? INDEX_OLDEST : RAW_OLDEST, indexed ? INDEX_NEWEST : RAW_NEWEST,
                          &(uint32_t){0})
            .kind)
        return false;
    for (uint32_t f = 0; f < layout->function_count; f++)
        if (!has_shape(layout, &layout->functions[f]))
            return false;
    return true;
}
