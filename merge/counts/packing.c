#include "merge/counts/packing.h"

enum { FLAG_LOSSY = 1, FLAG_OVERFLOWED = 2, FLAG_BITS = 2 };
enum { COUNTER = sizeof(uint64_t) };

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
        wire_batch_put_all(batch, block.counters, block_length(record, block));
}

void tally_pack(const Tally *tally, GByteArray *out)
{
    WireBatch batch = {out};
    wire_batch_put(&batch, tally->totals.runs);
    wire_batch_put(&batch, tally->totals.sum_max);
    wire_batch_put(&batch, tally->totals.arcs);
    const Layout *layout = tally->layout;
    for (uint32_t part = 0, previous = 0, parts = layout_part_count(layout); part < parts; part++) {
        const RecordRange range = layout_part(layout, part);
        for (uint32_t r = 0; r < range.count; r++) {
            const Block block = tally->blocks[range.first + r];
            if (!block.counters)
                continue;
            wire_batch_put(&batch, part - previous);
            wire_batch_put(&batch, r);
            pack_block(layout->records[range.first + r], block, &batch);
            previous = part;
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

__attribute__((noinline)) static void add_summary(Tally *tally, uint32_t index, Wire *in,
                                                  uint64_t weight)
{
    const uint32_t length = (uint32_t)wire_get_up_to(in, MIN(wire_left(in), UINT32_MAX - 1));
    g_autofree uint64_t *added = g_new(uint64_t, length + 1);
    added[0] = length;
    for (uint32_t i = 1; i < length; i++)
        added[i] = wire_get(in);
    tally_add_block(tally, index, (Block){added}, weight);
}

static void add_record(Tally *tally, uint32_t index, Wire *in, uint64_t weight)
{
    const Record record = tally->layout->records[index];
    const MergeRule rule = kinds[record.kind].rule;
    if (record.size > wire_left(in)) {
        wire_fail(in);
        return;
    }
    if (rule == RULE_OF_DIALECT) {
        add_summary(tally, index, in, weight);
        return;
    }
    const Block block = tally_block(tally, index);
    if (rule == RULE_ADD && weight == 1) { // Nearly all counters take this way.
        for (uint32_t i = 0; i < record.size; i++)
            block.counters[i] = count_add(block.counters[i], count_times(wire_get(in), 1));
        return;
    }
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
    const uint32_t parts = layout_part_count(layout);
    for (uint64_t part = 0; wire_left(&in) > 0;) {
        part += wire_get_u32(&in);
        const uint32_t r = wire_get_u32(&in);
        if (in.failed || part >= parts)
            return false;
        const RecordRange range = layout_part(layout, (uint32_t)part);
        if (r >= range.count)
            return false;
        add_record(tally, range.first + r, &in, weight);
    }
    return !in.failed;
}

// In the journal's form, each record has its distance from the last, its number of counters, and
// the counters. Each zero is followed by how many more come after it.
static uint8_t *pack_payload(uint8_t *out, const uint8_t *at, const uint8_t *end)
{
    while (at < end) {
        const uint64_t counter = load_counter(at);
        at += COUNTER;
        const uint8_t *start = at;
        out = wire_encode(out, counter);
        if (counter)
            continue;
        at = payload_skip_zeros(at, end);
        out = wire_encode(out, (uint64_t)(at - start) / COUNTER);
    }
    return out;
}

void counts_pack(const Counts *counts, GByteArray *out)
{
    // No counter takes more than twice its room in an image, and no record's head does.
    g_byte_array_set_size(out, (guint)(2 * counts_size(counts) + 3 * (size_t)WIRE_NUMBER_MAX));
    uint8_t *end = wire_encode(wire_encode(wire_encode(out->data, counts->runs), counts->sum_max),
                               counts->arcs);
    const uint8_t *const *payloads = counts->payloads;
    const uint32_t record_count = counts->layout.record_count;
    for (uint32_t index = 0, previous = 0;
         (index = counts_next_payload(counts, index)) < record_count; index++) {
        const uint64_t counters = payload_length(&counts->layout, counts->layout.records[index],
                                                 payloads[index], COUNTERS_MAX);
        end = wire_encode(wire_encode(end, index - previous), counters);
        end = pack_payload(end, payloads[index], payloads[index] + counters * COUNTER);
        previous = index;
    }
    g_byte_array_set_size(out, (guint)(end - out->data));
}

// With `payload` NULL, it only steps over the counters.
static void unpack_payload(Wire *in, uint64_t counters, uint8_t *payload)
{
    for (uint64_t i = 0; i < counters && !in->failed; i++) {
        const uint64_t counter = wire_get(in);
        if (counter == 0)
            i += wire_get_up_to(in, counters - i - 1);
        else if (payload)
            store_counter(payload + i * COUNTER, counter);
    }
}

static uint64_t total_counters(Wire in)
{
    uint64_t total = 0;
    while (wire_left(&in) > 0) {
        wire_get(&in);
        const uint64_t counters = wire_get_up_to(&in, COUNTERS_MAX - total);
        unpack_payload(&in, counters, NULL);
        total += counters;
    }
    return total;
}

bool counts_unpack(Counts *counts, const Layout *layout, Span packed)
{
    Wire in = wire_open(packed);
    const Totals totals = get_totals(&in);
    counts_start(counts, layout);
    counts->runs = totals.runs;
    counts->sum_max = totals.sum_max;
    counts->arcs = totals.arcs;

    uint64_t room = total_counters(in);
    uint8_t *payload = counts->converted = g_malloc0_n(room + 1, COUNTER);
    for (uint64_t index = 0; wire_left(&in) > 0;) {
        index += wire_get_u32(&in);
        const uint64_t counters = wire_get_up_to(&in, room);
        unpack_payload(&in, counters, payload);
        if (in.failed || index >= layout->record_count ||
            payload_length(layout, layout->records[index], payload, counters) != counters)
            return false;
        counts->payloads[index] = payload;
        payload += counters * COUNTER;
        room -= counters;
    }
    return !in.failed;
}
