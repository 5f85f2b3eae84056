#include "merge/counts/layout.h"

Layout *layout_copy(const Layout *layout)
{
    Layout *copy = g_memdup2(layout, sizeof *layout);
    copy->functions = g_memdup2(layout->functions, layout->function_count * sizeof(Function));
    copy->records = g_memdup2(layout->records, layout->record_count * sizeof(Record));
    return copy;
}

void layout_free(Layout *layout)
{
    g_free(layout->functions);
    g_free(layout->records);
    g_free(layout);
}

static bool same_bytes(const void *a, const void *b, size_t size)
{
    return size == 0 || memcmp(a, b, size) == 0;
}

static bool function_matches(const Layout *a, const Layout *b, uint32_t index)
{
    const Function *x = &a->functions[index];
    const Function *y = &b->functions[index];
    if (x->placeholder || y->placeholder)
        return true;
    return x->ident == y->ident && x->line_checksum == y->line_checksum &&
           x->cfg_checksum == y->cfg_checksum && x->record_count == y->record_count &&
           (x->record_count == 0 ||
            same_bytes(&a->records[x->first_record], &b->records[y->first_record],
                       x->record_count * sizeof(Record)));
}

bool layout_is_same(const Layout *a, const Layout *b)
{
    return a->record_count == b->record_count &&
           same_bytes(a->functions, b->functions, a->function_count * sizeof(Function));
}

bool layout_matches(const Layout *a, const Layout *b)
{
    if (a->dialect != b->dialect || a->swapped != b->swapped || a->version != b->version ||
        a->checksum != b->checksum || a->function_count != b->function_count)
        return false;
    if (layout_is_same(a, b))
        return same_bytes(a->records, b->records, a->record_count * sizeof(Record));
    for (uint32_t i = 0; i < a->function_count; i++)
        if (!function_matches(a, b, i))
            return false;
    return true;
}

Layout *layout_completed(const Layout *a, const Layout *b)
{
    bool gains = false;
    for (uint32_t i = 0; i < a->function_count; i++)
        gains |= a->functions[i].placeholder && !b->functions[i].placeholder;
    if (!gains)
        return NULL;

    Layout *full = layout_copy(a);
    full->records = g_renew(Record, full->records, a->record_count + b->record_count);
    full->record_count = 0;
    for (uint32_t i = 0; i < a->function_count; i++) {
        const Layout *source = a->functions[i].placeholder ? b : a;
        const Function *function = &source->functions[i];
        full->functions[i] = *function;
        full->functions[i].first_record = full->record_count;
        for (uint32_t r = 0; r < function->record_count; r++)
            full->records[full->record_count++] = source->records[function->first_record + r];
    }
    return full;
}

bool layout_is_for_pgo(const Layout *layout)
{
    for (uint32_t i = 0; i < MIN(layout->record_count, KIND_COUNT); i++)
        if (layout->records[i].kind > KIND_ARCS && layout->records[i].kind <= KIND_TIME)
            return true;
    return false;
}

bool layout_stamp_is_unique(const Layout *layout, uint32_t stamp)
{
    return !dialects[layout->dialect].clang && stamp != UINT32_MAX;
}

void layout_encode(const Layout *layout, GByteArray *out)
{
    WireBatch batch = {out};
    wire_batch_put(&batch, layout->dialect);
    wire_batch_put(&batch, layout->swapped);
    wire_batch_put(&batch, layout->version);
    wire_batch_put(&batch, layout->checksum);
    wire_batch_put(&batch, layout->function_count);
    wire_batch_put(&batch, layout->record_count);
    for (uint32_t i = 0; i < layout->function_count; i++) {
        const Function *function = &layout->functions[i];
        wire_batch_put(&batch, function->placeholder ? 0 : function->record_count + 1U);
        if (function->placeholder)
            continue;
        wire_batch_put(&batch, function->ident);
        wire_batch_put(&batch, function->line_checksum);
        wire_batch_put(&batch, function->cfg_checksum);
    }
    for (uint32_t i = 0; i < layout->record_count; i++) {
        wire_batch_put(&batch, layout->records[i].kind);
        wire_batch_put(&batch, layout->records[i].size);
    }
    wire_batch_flush(&batch);
}

static void decode_functions(Wire *in, Layout *layout)
{
    uint32_t records = 0;
    for (uint32_t i = 0; i < layout->function_count; i++) {
        Function *function = &layout->functions[i];
        const uint64_t mark = wire_get_up_to(in, KIND_COUNT + 1);
        function->first_record = records;
        function->placeholder = mark == 0;
        if (function->placeholder)
            continue;
        function->record_count = (uint16_t)(mark - 1);
        function->ident = wire_get_u32(in);
        function->line_checksum = wire_get_u32(in);
        function->cfg_checksum = wire_get_u32(in);
        records += function->record_count;
    }
    if (records != layout->record_count)
        wire_fail(in);
}

Layout *layout_decode(Wire *in)
{
    Layout *layout = g_new0(Layout, 1);
    layout->dialect = (DialectId)wire_get_up_to(in, DIALECT_COUNT - 1);
    layout->swapped = wire_get_up_to(in, 1);
    layout->version = wire_get_u32(in);
    layout->checksum = wire_get_u32(in);
    layout->function_count = wire_get_length(in);
    layout->record_count = wire_get_length(in);
    if (layout->function_count > FUNCTIONS_MAX) {
        wire_fail(in);
        layout->function_count = layout->record_count = 0;
    }
    layout->functions = g_new0(Function, layout->function_count);
    layout->records = g_new0(Record, layout->record_count);
    decode_functions(in, layout);

    uint64_t room = COUNTERS_MAX;
    for (uint32_t i = 0; i < layout->record_count; i++) {
        Record *record = &layout->records[i];
        record->kind = (uint32_t)wire_get_up_to(in, dialects[layout->dialect].kind_count - 1U);
        record->size = (uint32_t)wire_get_up_to(in, room);
        room -= record->size;
    }
    return layout;
}
