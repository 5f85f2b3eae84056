#include "merge/counts/tally.h"

// Alignment beyond this varies with where the kernel happens to put the stack and the mappings.
#define STABLE_ALIGNMENT 16

static bool holds_lists(Record record)
{
    return kinds[record.kind].rule == RULE_VALUES;
}

Tally *tally_new(const Layout *layout)
{
    Tally *tally = g_malloc0(sizeof(Tally) + layout->record_count * sizeof(Block));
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
        block->counters =
            g_malloc0_n(shape.size, holds_lists(shape) ? sizeof(ValueList) : sizeof(uint64_t));
    }
    return *block;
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

static void add_payload(Tally *tally, uint32_t index, const uint8_t *restrict payload)
{
    const Record record = tally->layout->records[index];
    const MergeRule rule = kinds[record.kind].rule;
    const Block block = tally_block(tally, index);
    uint64_t *restrict counters = block.counters;
    if (rule == RULE_VALUES) {
        const ListShape shape = dialects[tally->layout->dialect].lists;
        for (uint32_t site = 0; site < record.size; site++)
            payload = value_list_read(&block.lists[site], shape, payload);
    } else if (rule == RULE_ADD) {
        add_counters(counters, payload, record.size);
    } else {
        for (size_t i = 0; i < record.size; i++)
            counters[i] =
                merge_counter(rule, counters[i], load_counter(payload + i * sizeof(uint64_t)));
    }
}

void tally_add_dump(Tally *tally, const Dump *dump)
{
    totals_add(&tally->totals, (Totals){dump->runs, dump->sum_max, dump->arcs}, 1);
    const uint32_t records = dump->layout.record_count;
    if (records == tally->layout->record_count) { // so no placeholder has shifted them
        for (uint32_t r = 0; (r = dump_next_payload(dump, r)) < records; r++)
            add_payload(tally, r, dump->payloads[r]);
        return;
    }
    for (uint32_t f = 0; f < dump->layout.function_count; f++) {
        const Function *function = &dump->layout.functions[f];
        for (uint32_t r = 0; r < function->record_count; r++) {
            const uint8_t *payload = dump->payloads[function->first_record + r];
            if (payload)
                add_payload(tally, tally->layout->functions[f].first_record + r, payload);
        }
    }
}

void tally_add_block(Tally *tally, uint32_t record, Block block, uint64_t weight)
{
    if (!block.counters)
        return;
    const Record shape = tally->layout->records[record];
    const MergeRule rule = kinds[shape.kind].rule;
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
    for (uint32_t f = 0; f < other->layout->function_count; f++) {
        const Function *function = &other->layout->functions[f];
        for (uint32_t r = 0; r < function->record_count; r++)
            tally_add_block(tally, tally->layout->functions[f].first_record + r,
                            other->blocks[function->first_record + r], weight);
    }
}

uint64_t tally_function_arcs(const Tally *tally, uint32_t function)
{
    const Function *shape = &tally->layout->functions[function];
    if (shape->record_count == 0)
        return 0;
    const Record record = tally->layout->records[shape->first_record];
    const uint64_t *counters = tally->blocks[shape->first_record].counters;
    uint64_t sum = 0;
    for (uint32_t i = 0; counters && record.kind == KIND_ARCS && i < record.size; i++)
        sum = count_add(sum, counters[i]);
    return sum;
}

void tally_take_peaks(Tally *tally, Tally *other)
{
    tally->totals =
        (Totals){.runs = 1, .sum_max = MAX(tally->totals.sum_max, other->totals.sum_max)};
    for (uint32_t f = 0; f < tally->layout->function_count; f++) {
        const uint64_t held = tally_function_arcs(tally, f);
        const uint64_t offered = tally_function_arcs(other, f);
        tally->totals.arcs = count_add(tally->totals.arcs, MAX(held, offered));
        const Function *function = &tally->layout->functions[f];
        for (uint32_t r = 0; offered > held && r < function->record_count; r++) {
            const uint32_t index = function->first_record + r;
            clear_block(tally, index);
            tally->blocks[index].counters = g_steal_pointer(&other->blocks[index].counters);
        }
    }
}

void tally_make_reproducible(Tally *tally)
{
    for (uint32_t index = 0; index < tally->layout->record_count; index++) {
        const Record record = tally->layout->records[index];
        if (record.kind == KIND_TIME)
            clear_block(tally, index);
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
