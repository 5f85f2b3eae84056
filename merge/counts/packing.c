#include "merge/counts/packing.h"

enum { FLAG_LOSSY = 1, FLAG_OVERFLOWED = 2, FLAG_BITS = 2 };

static void pack_list(const ValueList *list, WireBatch *batch)
{
    wire_batch_put(batch, list->total);
    wire_batch_put(batch, list->length << FLAG_BITS | (list->lossy ? FLAG_LOSSY : 0) |
                              (list->overflowed ? FLAG_OVERFLOWED : 0));
    for (uint32_t i = 0; i < list->length; i++) {
        wire_batch_put(batch, list->pairs[i].value);
        wire_batch_put(batch, list->pairs[i].count);
    }
}

static void pack_block(Record record, Block block, WireBatch *batch)
{
    if (kinds[record.kind].rule == RULE_VALUES)
        for (uint32_t site = 0; site < record.size; site++)
            pack_list(&block.lists[site], batch);
    else
        for (uint32_t i = 0; i < record.size; i++)
            wire_batch_put(batch, block.counters[i]);
}

void tally_pack(const Tally *tally, GByteArray *out)
{
    WireBatch batch = {out};
    wire_batch_put(&batch, tally->totals.runs);
    wire_batch_put(&batch, tally->totals.sum_max);
    wire_batch_put(&batch, tally->totals.arcs);
    uint32_t previous = 0;
    for (uint32_t f = 0; f < tally->layout->function_count; f++) {
        const Function *function = &tally->layout->functions[f];
        for (uint32_t r = 0; r < function->record_count; r++) {
            const Block block = tally->blocks[function->first_record + r];
            if (!block.counters)
                continue;
            wire_batch_put(&batch, f - previous);
            wire_batch_put(&batch, r);
            pack_block(tally->layout->records[function->first_record + r], block, &batch);
            previous = f;
        }
    }
    wire_batch_flush(&batch);
}

static Totals get_totals(Wire *in)
{
    Totals totals;
    totals.runs = wire_get_up_to(in, COUNT_MAX);
    totals.sum_max = wire_get_up_to(in, COUNT_MAX);
    totals.arcs = wire_get_up_to(in, COUNT_MAX);
    return totals;
}

Totals packed_totals(Span packed)
{
    Wire in = wire_open(packed);
    return get_totals(&in);
}

static void add_list(ValueList *list, Wire *in, uint64_t weight)
{
    list->total = count_add(list->total, count_times(wire_get(in), weight));
    const uint64_t head = wire_get(in);
    list->lossy |= (head & FLAG_LOSSY) != 0;
    list->overflowed |= (head & FLAG_OVERFLOWED) != 0;
    for (uint64_t left = head >> FLAG_BITS; left > 0 && !in->failed; left--) {
        const uint64_t value = wire_get(in);
        value_list_add(list, value, count_times(wire_get(in), weight));
    }
}

static void add_record(Tally *tally, uint32_t index, Wire *in, uint64_t weight)
{
    const Record record = tally->layout->records[index];
    const MergeRule rule = kinds[record.kind].rule;
    if (record.size > wire_left(in)) {
        wire_fail(in);
        return;
    }
    const Block block = tally_block(tally, index);
    for (uint32_t i = 0; i < record.size; i++) {
        if (rule == RULE_VALUES)
            add_list(&block.lists[i], in, weight);
        else
            block.counters[i] =
                merge_counter(rule, block.counters[i], weigh_counter(rule, wire_get(in), weight));
    }
}

bool tally_add_packed(Tally *tally, Span packed, uint64_t weight)
{
    const Layout *layout = tally->layout;
    Wire in = wire_open(packed);
    totals_add(&tally->totals, get_totals(&in), weight);
    for (uint64_t f = 0; wire_left(&in) > 0;) {
        f += wire_get_u32(&in);
        const uint32_t r = wire_get_u32(&in);
        if (in.failed || f >= layout->function_count || r >= layout->functions[f].record_count)
            return false;
        add_record(tally, layout->functions[f].first_record + r, &in, weight);
    }
    return !in.failed;
}
