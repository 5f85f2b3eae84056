#include "merge/counts/tally.h"

// Alignment beyond this varies with where the kernel happens to put the stack and the mappings.
#define STABLE_ALIGNMENT 16

static bool holds_lists(Record record)
{
    return kinds[record.kind].rule == RULE_VALUES;
}

// glibc's calloc takes a lock even for the small blocks that its malloc has at hand.
static void *allocate_zeros(size_t size)
{
    enum { SMALL = 1024 };
    return size && size <= SMALL ? memset(g_malloc(size), 0, size) : g_malloc0(size);
}

Tally *tally_new(const Layout *layout)
{
    Tally *tally = allocate_zeros(sizeof(Tally) + layout->record_count * sizeof(Block));
    tally->layout = layout;
    return tally;
}

static void clear_block(Tally *tally, uint32_t index)
{
    const Record record = tally->layout->records[index];
    Block *block = &tally->blocks[index];
    if (!block->counters)
        return;
    for (uint32_t site = 0; holds_lists(record) && site < record.size; site++)
        value_list_clear(&block->lists[site]);
    g_clear_pointer(&block->counters, g_free);
}

void tally_free(Tally *tally)
{
    for (uint32_t i = 0; i < tally->layout->record_count; i++)
        clear_block(tally, i);
    g_free(tally);
}

Block tally_block(Tally *tally, uint32_t record)
{
    Block *block = &tally->blocks[record];
    if (!block->counters) {
        const Record shape = tally->layout->records[record];
        block->counters = allocate_zeros(
            shape.size * (holds_lists(shape) ? sizeof(ValueList) : sizeof(uint64_t)));
    }
    return *block;
}

void tally_set_summary(Tally *tally, uint32_t record, uint64_t *summary)
{
    clear_block(tally, record);
    tally->blocks[record].counters = summary;
}

void totals_add(Totals *totals, Totals other, uint64_t weight)
{
    totals->runs = count_add(totals->runs, other.runs);
    totals->sum_max = count_add(totals->sum_max, count_times(other.sum_max, weight));
    totals->arcs = count_add(totals->arcs, count_times(other.arcs, weight));
}

// A large function that ran is mostly zeros. They are only read, and a stretch between vectorises.
static void add_counters(uint64_t *restrict counters, const uint8_t *restrict payload, size_t size)
{
    enum { STRETCH = 64 };
    const uint8_t *end = payload + size * sizeof(uint64_t);
    for (size_t i = 0; i < size;) {
        for (const size_t stop = MIN(size, i + STRETCH); i < stop; i++)
            counters[i] = count_add(counters[i], load_counter(payload + i * sizeof(uint64_t)));
        i = (size_t)(payload_skip_zeros(payload + i * sizeof(uint64_t), end) - payload) /
            sizeof(uint64_t);
    }
}

__attribute__((noinline)) static void add_summary(Tally *tally, uint32_t index,
                                                  const uint8_t *payload)
{
    const uint64_t length = MAX(payload_counter(payload, 0), 1);
    g_autofree uint64_t *added = g_new(uint64_t, length);
    for (uint64_t i = 0; i < length; i++)
        added[i] = payload_counter(payload, i);
    tally_add_block(tally, index, (Block){added}, 1);
}

void tally_add_payload(Tally *tally, uint32_t index, const uint8_t *restrict payload)
{
    const Record record = tally->layout->records[index];
    const MergeRule rule = kinds[record.kind].rule;
    const Block block = tally_block(tally, index);
    uint64_t *counters = block.counters;
    if (rule == RULE_VALUES) {
        const ListShape shape = tally->layout->dialect->lists;
        for (uint32_t site = 0; site < record.size; site++)
            payload = value_list_read(&block.lists[site], shape, payload);
    } else if (rule == RULE_ADD) {
        add_counters(counters, payload, record.size);
    } else if (rule == RULE_OF_DIALECT) {
        add_summary(tally, index, payload);
    } else {
        for (size_t i = 0; i < record.size; i++)
            counters[i] =
                merge_counter(rule, counters[i], load_counter(payload + i * sizeof(uint64_t)));
    }
}

void tally_add_counts(Tally *tally, const Counts *counts)
{
    totals_add(&tally->totals, (Totals){counts->runs, counts->sum_max, counts->arcs}, 1);
    const uint32_t records = counts->layout.record_count;
    if (records == tally->layout->record_count) { // No placeholder has shifted them.
        for (uint32_t r = 0; (r = counts_next_payload(counts, r)) < records; r++)
            tally_add_payload(tally, r, counts->payloads[r]);
        return;
    }
    for (uint32_t part = 0; part < layout_part_count(&counts->layout); part++) {
        const RecordRange from = layout_part(&counts->layout, part);
        for (uint32_t r = 0; r < from.count; r++)
            if (counts->payloads[from.first + r])
                tally_add_payload(tally, layout_part(tally->layout, part).first + r,
                                  counts->payloads[from.first + r]);
    }
}

void tally_add_block(Tally *tally, uint32_t record, Block block, uint64_t weight)
{
    if (!block.counters)
        return;
    const Record shape = tally->layout->records[record];
    const MergeRule rule = kinds[shape.kind].rule;
    if (rule == RULE_OF_DIALECT) {
        const SummaryRules *rules = tally->layout->dialect->summary;
        tally_set_summary(tally, record,
                          rules->add(tally->blocks[record].counters, block.counters, weight));
        return;
    }
    const Block sum = tally_block(tally, record);
    for (uint32_t i = 0; i < shape.size; i++) {
        if (rule == RULE_VALUES)
            value_list_merge(&sum.lists[i], &block.lists[i], weight);
        else
            sum.counters[i] = merge_counter(rule, sum.counters[i],
                                            weigh_counter(rule, block.counters[i], weight));
    }
}

void tally_add(Tally *tally, const Tally *other, uint64_t weight)
{
    totals_add(&tally->totals, other->totals, weight);
    const uint32_t records = other->layout->record_count;
    if (records == tally->layout->record_count) {
        for (uint32_t r = 0; r < records; r++)
            if (other->blocks[r].counters)
                tally_add_block(tally, r, other->blocks[r], weight);
        return;
    }
    for (uint32_t part = 0; part < layout_part_count(other->layout); part++) {
        const RecordRange from = layout_part(other->layout, part);
        for (uint32_t r = 0; r < from.count; r++)
            tally_add_block(tally, layout_part(tally->layout, part).first + r,
                            other->blocks[from.first + r], weight);
    }
}

static uint64_t arcs_in(const Tally *tally, RecordRange range)
{
    if (range.count == 0)
        return 0;
    const Record record = tally->layout->records[range.first];
    const uint64_t *counters = tally->blocks[range.first].counters;
    uint64_t sum = 0;
    for (uint32_t i = 0; counters && record.kind == KIND_ARCS && i < record.size; i++)
        sum = count_add(sum, counters[i]);
    return sum;
}

uint64_t tally_function_arcs(const Tally *tally, uint32_t function)
{
    return arcs_in(tally, function_records(&tally->layout->functions[function]));
}

static void take_block(Tally *tally, Tally *other, uint32_t index)
{
    clear_block(tally, index);
    tally->blocks[index].counters = g_steal_pointer(&other->blocks[index].counters);
}

void tally_take_peaks(Tally *tally, Tally *other)
{
    const Layout *layout = tally->layout;
    const uint32_t summary = layout_find_record(layout, layout_own_records(layout), KIND_SUMMARY);
    if (summary != NO_RECORD && other->totals.sum_max > tally->totals.sum_max)
        take_block(tally, other, summary);
    tally->totals =
        (Totals){.runs = 1, .sum_max = MAX(tally->totals.sum_max, other->totals.sum_max)};
    for (uint32_t part = 0, parts = layout_part_count(layout); part < parts; part++) {
        const RecordRange range = layout_part(layout, part);
        const uint64_t held = arcs_in(tally, range);
        const uint64_t offered = arcs_in(other, range);
        tally->totals.arcs = count_add(tally->totals.arcs, MAX(held, offered));
        for (uint32_t r = 0; offered > held && r < range.count; r++)
            take_block(tally, other, range.first + r);
    }
}

void tally_make_reproducible(Tally *tally)
{
    for (uint32_t index = 0; index < tally->layout->record_count; index++) {
        const Record record = tally->layout->records[index];
        if (record.kind == KIND_TIME)
            clear_block(tally, index);
        if (record.kind == KIND_SUMMARY && tally->blocks[index].counters)
            tally_set_summary(
                tally, index,
                tally->layout->dialect->summary->make_reproducible(tally->blocks[index].counters));
        const Block block = tally->blocks[index];
        for (uint32_t i = 0; block.counters && i < record.size; i++) {
            if (record.kind == KIND_IOR) {
                const uint64_t lowest_bit = block.counters[i] & (0 - block.counters[i]);
                block.counters[i] = MIN(lowest_bit, STABLE_ALIGNMENT);
            } else if (holds_lists(record) && block.lists[i].overflowed) {
                g_clear_pointer(&block.lists[i].pairs, g_free);
                block.lists[i].length = 0;
            }
        }
    }
}
