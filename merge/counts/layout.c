#include "merge/counts/layout.h"

uint32_t layout_find_record(const Layout *layout, RecordRange range, Kind kind)
{
    for (uint32_t r = range.first; r < range.first + range.count; r++)
        if (layout->records[r].kind == kind)
            return r;
    return NO_RECORD;
}

Layout *layout_copy(const Layout *layout)
{
    Layout *copy = g_memdup2(layout, sizeof *layout);
    copy->functions = g_memdup2(layout->functions, layout->function_count * sizeof(Function));
    copy->records = g_memdup2(layout->records, layout->record_count * sizeof(Record));
    copy->names_size = layout->dialect->names_functions ? layout->names_size : 0;
    copy->names = g_memdup2(layout->names, copy->names_size);
    return copy;
}

Span layout_next_name(const Layout *layout, uint32_t *at)
{
    if (!layout->dialect->names_functions || *at >= layout->names_size)
        return span_of_text("");
    const char *name = layout->names + *at;
    const size_t length = strnlen(name, layout->names_size - *at);
    *at += (uint32_t)length + 1;
    return (Span){(const uint8_t *)name, length};
}

void layout_free(Layout *layout)
{
    g_free(layout->functions);
    g_free(layout->records);
    g_free(layout->names);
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
    return x->key == y->key && x->line_checksum == y->line_checksum &&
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
        a->checksum != b->checksum || a->function_count != b->function_count ||
        a->own_record_count != b->own_record_count || a->code_start != b->code_start ||
        a->code_size != b->code_size)
        return false;
    if (layout_is_same(a, b))
        return same_bytes(a->records, b->records, a->record_count * sizeof(Record));
    for (uint32_t i = 0; i < a->function_count; i++)
        if (!function_matches(a, b, i))
            return false;
    return same_bytes(a->records, b->records, a->own_record_count * sizeof(Record));
}

static void complete_names(Layout *full, const Layout *a, const Layout *b)
{
    GString *names = g_string_new(NULL);
    for (uint32_t i = 0, in_a = 0, in_b = 0; i < a->function_count; i++) {
        const Span own = layout_next_name(a, &in_a);
        const Span other = layout_next_name(b, &in_b);
        const Span name = a->functions[i].placeholder ? other : own;
        g_string_append_len(names, (const char *)name.data, (gssize)name.size);
        g_string_append_c(names, '\0');
    }
    g_free(full->names);
    full->names_size = (uint32_t)names->len;
    full->names = g_string_free(names, FALSE);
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
    full->record_count = a->own_record_count;
    for (uint32_t i = 0; i < a->function_count; i++) {
        const Layout *source = a->functions[i].placeholder ? b : a;
        const Function *function = &source->functions[i];
        full->functions[i] = *function;
        full->functions[i].first_record = full->record_count;
        for (uint32_t r = 0; r < function->record_count; r++)
            full->records[full->record_count++] = source->records[function->first_record + r];
    }
    if (a->dialect->names_functions)
        complete_names(full, a, b);
    return full;
}

bool layout_is_for_pgo(const Layout *layout)
{
    for (uint32_t i = 0; i < MIN(layout->record_count, KIND_COUNT); i++)
        if (layout->records[i].kind > KIND_ARCS && layout->records[i].kind <= KIND_TIME)
            return true;
    return layout->dialect->is_for_pgo;
}

uint32_t layout_reproducible_stamp(const Layout *layout, uint32_t stamp)
{
    return layout_is_for_pgo(layout) && layout_stamp_is_unique(layout, stamp) ? FIXED_STAMP : stamp;
}
