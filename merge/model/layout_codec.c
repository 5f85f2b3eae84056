// After the head comes each part: one more than its number of records, or 0 for a placeholder, and
// three numbers that identify it. The kinds and sizes of all records follow, and then any names.
#include "merge/model/layout_codec.h"

#include "merge/formats/format.h"

void layout_encode(const Layout *layout, GByteArray *out)
{
    WireBatch batch = {out};
    wire_batch_put(&batch, layout->dialect->id);
    wire_batch_put(&batch, layout->swapped);
    wire_batch_put(&batch, layout->version);
    wire_batch_put(&batch, layout->checksum);
    wire_batch_put(&batch, layout_part_count(layout));
    wire_batch_put(&batch, layout->record_count);
    if (layout->dialect->has_own_records) {
        wire_batch_put(&batch, layout->own_record_count + 1U);
        wire_batch_put(&batch, (uint32_t)layout->code_start);
        wire_batch_put(&batch, layout->code_start >> 32);
        wire_batch_put(&batch, layout->code_size);
    }
    for (uint32_t i = 0; i < layout->function_count; i++) {
        const Function *function = &layout->functions[i];
        wire_batch_put(&batch, function->placeholder ? 0 : function->record_count + 1U);
        if (function->placeholder)
            continue;
        wire_batch_put(&batch, function->key);
        wire_batch_put(&batch, function->line_checksum);
        wire_batch_put(&batch, function->cfg_checksum);
    }
    for (uint32_t i = 0; i < layout->record_count; i++) {
        wire_batch_put(&batch, layout->records[i].kind);
        wire_batch_put(&batch, layout->records[i].size);
    }
    wire_batch_flush(&batch);
    if (layout->dialect->names_functions)
        wire_put_span(out, (Span){(const uint8_t *)layout->names, layout->names_size});
}

static void decode_own_part(Wire *in, Layout *layout)
{
    const uint64_t mark = wire_get_up_to(in, KIND_COUNT + 1);
    if (mark == 0 || layout->function_count == 0) {
        wire_fail(in);
        return;
    }
    layout->function_count--;
    layout->own_record_count = (uint32_t)mark - 1;
    layout->code_start = wire_get_u32(in);
    layout->code_start |= (uint64_t)wire_get_u32(in) << 32;
    layout->code_size = wire_get_u32(in);
}

static void decode_functions(Wire *in, Layout *layout)
{
    uint32_t records = layout->own_record_count;
    for (uint32_t i = 0; i < layout->function_count; i++) {
        Function *function = &layout->functions[i];
        const uint64_t mark = wire_get_up_to(in, KIND_COUNT + 1);
        function->first_record = records;
        function->placeholder = mark == 0;
        if (function->placeholder)
            continue;
        function->record_count = (uint16_t)(mark - 1);
        function->key = wire_get(in);
        function->line_checksum = wire_get_u32(in);
        function->cfg_checksum = wire_get_u32(in);
        records += function->record_count;
    }
    if (records != layout->record_count)
        wire_fail(in);
}

static void decode_records(Wire *in, Layout *layout)
{
    uint64_t room = COUNTERS_MAX;
    uint32_t kinds_seen = 0;
    for (uint32_t i = 0; i < layout->record_count; i++) {
        Record *record = &layout->records[i];
        record->kind = (uint32_t)wire_get_up_to(in, KIND_COUNT - 1);
        record->size = (uint32_t)wire_get_up_to(in, room);
        room -= record->size;
        kinds_seen |= 1U << record->kind;
        if (record->kind == KIND_SUMMARY && record->size != 1)
            wire_fail(in);
    }
    if (kinds_seen & ~layout->dialect->kinds)
        wire_fail(in);
}

Layout *layout_decode(Wire *in)
{
    Layout *layout = g_new0(Layout, 1);
    layout->dialect = format_find_dialect(wire_get_u32(in));
    if (!layout->dialect) {
        wire_fail(in);
        layout->dialect = format_find_dialect(0);
    }
    layout->swapped = wire_get_up_to(in, 1);
    layout->version = wire_get_u32(in);
    layout->checksum = wire_get_u32(in);
    layout->function_count = wire_get_length(in);
    layout->record_count = wire_get_length(in);
    if (layout->dialect->has_own_records)
        decode_own_part(in, layout);
    if (layout->function_count > FUNCTIONS_MAX) {
        wire_fail(in);
        layout->function_count = layout->record_count = 0;
    }
    layout->functions = g_new0(Function, layout->function_count);
    layout->records = g_new0(Record, layout->record_count);
    decode_functions(in, layout);
    decode_records(in, layout);
    if (layout->dialect->names_functions) {
        const Span names = wire_get_span(in);
        layout->names = g_memdup2(names.data, names.size);
        layout->names_size = (uint32_t)names.size;
    }
    return layout;
}
