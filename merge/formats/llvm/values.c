#include "merge/formats/llvm/values.h"

#include "merge/base/wire.h"

#include <stdlib.h>

enum { HEAD = 2 * sizeof(uint32_t), PAIR = 2 * WORD, SITE_VALUES_MAX = UINT8_MAX };

ParseErrorKind value_block_read(ValueBlock *block, Span rest)
{
    if (rest.size < HEAD || load_u32(rest.data) > rest.size)
        return PARSE_CUT_SHORT;
    *block = (ValueBlock){.size = load_u32(rest.data)};
    uint64_t at = HEAD;
    for (uint32_t left = load_u32(rest.data + sizeof(uint32_t)); left > 0; left--) {
        if (at + HEAD > block->size)
            return PARSE_BAD_RECORD;
        const uint32_t kind = load_u32(rest.data + at);
        const uint32_t sites = load_u32(rest.data + at + sizeof(uint32_t));
        at += HEAD;
        if (kind >= VALUE_KINDS || block->lengths[kind] || sites > UINT16_MAX ||
            at + sites > block->size)
            return PARSE_BAD_RECORD;
        block->sites[kind] = sites;
        block->lengths[kind] = rest.data + at;
        for (uint32_t site = 0; site < sites; site++)
            block->pairs[kind] += rest.data[at + site];
        at += padded(sites) + (uint64_t)block->pairs[kind] * PAIR;
    }
    return at == block->size ? PARSE_OK : PARSE_BAD_RECORD;
}

static uint64_t translated(Translation translation, ValueKind kind, uint64_t value)
{
    return translation.translate && kind != VALUES_SIZES
               ? translation.translate(kind, value, translation.context)
               : value;
}

static uint8_t *store_sites(const ValueBlock *block, ValueKind kind, Translation translation,
                            uint8_t *out)
{
    const uint8_t *pair = block->lengths[kind] + padded(block->sites[kind]);
    for (uint32_t site = 0; site < block->sites[kind]; site++) {
        const uint8_t length = block->lengths[kind][site];
        uint8_t *head = out;
        uint64_t total = 0;
        out += PAIR;
        for (unsigned i = 0; i < length; i++, pair += PAIR) {
            const uint64_t count = MIN(load_word(pair + WORD), COUNT_MAX);
            out = store_counter(store_counter(out, translated(translation, kind, load_word(pair))),
                                count);
            total = count_add(total, count);
        }
        store_counter(store_counter(head, total), length);
    }
    return out;
}

uint8_t *value_block_store(const ValueBlock *block, Translation translation, Counts *counts,
                           uint32_t record, uint8_t *out)
{
    for (ValueKind kind = 0; kind < VALUE_KINDS; kind++) {
        if (block->pairs[kind]) {
            counts->payloads[record] = out;
            out = store_sites(block, kind, translation, out);
        }
        record += block->sites[kind] > 0;
    }
    return out;
}

static int heaviest_first(const void *a, const void *b)
{
    const ValueCount *x = a;
    const ValueCount *y = b;
    return x->count != y->count ? COMPARE(y->count, x->count) : COMPARE(x->value, y->value);
}

static void write_site(const ValueList *list, ValueKind kind, Translation translation,
                       GByteArray *out)
{
    ValueCount ranked[VALUES_EXACT_MAX];
    memcpy(ranked, list->pairs, list->length * sizeof(ValueCount));
    qsort(ranked, list->length, sizeof(ValueCount), heaviest_first);
    const uint32_t length = MIN(list->length, SITE_VALUES_MAX);
    for (uint32_t i = 0; i < length; i++)
        ranked[i].value = translated(translation, kind, ranked[i].value);
    wire_put_raw(out, ranked, length * sizeof(ValueCount));
}

void value_block_write(const FunctionCounts *function, Translation translation, GByteArray *out)
{
    const guint start = out->len;
    uint32_t kinds_written = 0;
    g_byte_array_set_size(out, start + HEAD);
    for (ValueKind kind = 0; kind < VALUE_KINDS; kind++) {
        const uint32_t sites = function->shape.sites[kind];
        const ValueList *lists = function->lists[kind];
        if (sites == 0)
            continue;
        kinds_written++;
        wire_put_raw(out, (const uint32_t[]){kind, sites}, HEAD);
        const guint lengths = out->len;
        g_byte_array_set_size(out, lengths + (guint)padded(sites));
        memset(out->data + lengths, 0, padded(sites));
        for (uint32_t site = 0; lists && site < sites; site++) {
            out->data[lengths + site] = (uint8_t)MIN(lists[site].length, SITE_VALUES_MAX);
            if (lists[site].length)
                write_site(&lists[site], kind, translation, out);
        }
    }
    memcpy(out->data + start, (const uint32_t[]){out->len - start, kinds_written}, HEAD);
}
