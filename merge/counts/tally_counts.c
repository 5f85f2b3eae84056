#include "merge/counts/tally_counts.h"

static size_t most_counters(const Tally *tally)
{
    const uint64_t width = list_width(tally->layout->dialect->lists);
    size_t counters = 0;
    for (uint32_t r = 0; r < tally->layout->record_count; r++) {
        if (!tally->blocks[r].counters)
            continue;
        const Record record = tally->layout->records[r];
        if (kinds[record.kind].rule != RULE_VALUES)
            counters += block_length(record, tally->blocks[r]);
        else
            for (uint32_t site = 0; site < record.size; site++)
                counters += width ? width : 2 + 2 * (size_t)tally->blocks[r].lists[site].length;
    }
    return counters;
}

// Returns the end of what it wrote.
static uint8_t *store_block(uint8_t *at, const Tally *tally, uint32_t index)
{
    const Record record = tally->layout->records[index];
    const Block block = tally->blocks[index];
    if (kinds[record.kind].rule != RULE_VALUES) {
        for (uint64_t i = 0, length = block_length(record, block); i < length; i++)
            at = store_counter(at, block.counters[i]);
        return at;
    }
    for (uint32_t site = 0; site < record.size; site++)
        at = value_list_write(&block.lists[site], tally->layout->dialect->lists, at);
    return at;
}

void counts_of_tally(Counts *counts, const Tally *tally, uint32_t stamp)
{
    const Layout *layout = tally->layout;
    counts_start(counts, layout);
    counts->stamp = stamp;
    counts->runs = MIN(tally->totals.runs, layout->dialect->runs_limit);
    counts->sum_max = MIN(tally->totals.sum_max, layout->dialect->sum_max_limit);
    uint8_t *at = counts->converted = g_malloc_n(most_counters(tally) + 1, sizeof(uint64_t));
    for (uint32_t r = 0; r < layout->record_count; r++) {
        if (!tally->blocks[r].counters)
            continue;
        uint8_t *end = store_block(at, tally, r);
        uint64_t sum;
        if (!payload_sum((Span){at, (size_t)(end - at)}, &sum))
            continue;
        if (layout->records[r].kind == KIND_ARCS)
            counts->arcs = count_add(counts->arcs, sum);
        counts->payloads[r] = at;
        at = end;
    }
}
