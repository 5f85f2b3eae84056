#include "merge/counts/chunks.h"

enum { WIDTH_BITS = 2, FULL_WIDTH = sizeof(uint64_t) };

typedef struct {
    uint32_t record, first, count, width;
    const uint8_t *counters;
} Chunk;

static bool wide_chunk_fits(const Layout *layout, Chunk chunk)
{
    const Record record = layout->records[chunk.record];
    const MergeRule rule = kinds[record.kind].rule;
    if (rule == RULE_VALUES)
        return chunk.first == 0 &&
               payload_length(layout, record, chunk.counters, chunk.count) == chunk.count;
    const Span payload = {chunk.counters, (size_t)chunk.count * FULL_WIDTH};
    return rule != RULE_ADD || payload_sum(payload, &(uint64_t){0}) <= COUNT_MAX;
}

// Goes on from the record of `chunk`. False at the end of a dump, and if `in` fails.
static inline bool next_chunk(const Layout *layout, Wire *in, Chunk *chunk)
{
    const uint64_t step = wire_get_up_to(in, layout->record_count - chunk->record);
    if (step == 0)
        return false;
    chunk->record += (uint32_t)step - 1;
    chunk->first = (uint32_t)wire_get_up_to(in, COUNTERS_MAX);
    const uint32_t head = wire_get_u32(in);
    chunk->count = head >> WIDTH_BITS;
    chunk->width = 1U << (head & ((1U << WIDTH_BITS) - 1));
    chunk->counters = in->at;
    const Record record = layout->records[chunk->record];
    const MergeRule rule = kinds[record.kind].rule;
    const uint64_t size = (uint64_t)chunk->count * chunk->width;
    if (chunk->count == 0 || size > wire_left(in) ||
        (rule < RULE_VALUES ? chunk->first + chunk->count > record.size
                            : rule != RULE_VALUES || chunk->width != FULL_WIDTH) ||
        (chunk->width == FULL_WIDTH && !wide_chunk_fits(layout, *chunk))) {
        wire_fail(in);
        return false;
    }
    in->at += size;
    return true;
}

Span chunks_of_one_dump(const Layout *layout, Wire *in)
{
    const uint8_t *start = in->at;
    for (Chunk chunk = {0}; next_chunk(layout, in, &chunk);)
        continue;
    return (Span){start, (size_t)(in->at - start)};
}

static inline uint64_t counter_at(const uint8_t *counters, size_t index, size_t width)
{
    uint64_t counter = 0;
    memcpy(&counter, counters + index * width, width);
    return GUINT64_FROM_LE(counter);
}

// Nearly all counters of a short run fit one byte, and this loop vectorises.
static uint64_t add_bytes(uint64_t *restrict sums, const uint8_t *restrict bytes, size_t count)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        sums[i] = count_add(sums[i], bytes[i]);
        total += bytes[i];
    }
    return total;
}

static inline uint64_t merge_counters(uint64_t *sums, MergeRule rule, Chunk chunk, size_t width)
{
    uint64_t total = 0;
    for (size_t i = 0; i < chunk.count; i++) {
        const uint64_t counter = counter_at(chunk.counters, i, width);
        sums[i] = merge_counter(rule, sums[i], counter);
        total = count_add(total, counter & COUNT_MAX);
    }
    return total;
}

static void add_chunk(Tally *tally, Chunk chunk)
{
    const Record record = tally->layout->records[chunk.record];
    const MergeRule rule = kinds[record.kind].rule;
    if (rule == RULE_VALUES) {
        tally_add_payload(tally, chunk.record, chunk.counters);
        return;
    }
    uint64_t *sums = tally_block(tally, chunk.record).counters + chunk.first;
    const uint64_t total = chunk.width == 1 && rule == RULE_ADD
                               ? add_bytes(sums, chunk.counters, chunk.count)
                           : chunk.width == 1 ? merge_counters(sums, rule, chunk, 1)
                           : chunk.width == 2 ? merge_counters(sums, rule, chunk, 2)
                           : chunk.width == 4 ? merge_counters(sums, rule, chunk, 4)
                                              : merge_counters(sums, rule, chunk, FULL_WIDTH);
    if (record.kind == KIND_ARCS)
        tally->totals.arcs = count_add(tally->totals.arcs, total);
}

bool tally_add_chunks(Tally *tally, Span chunks)
{
    Wire in = wire_open(chunks);
    while (wire_left(&in) > 0)
        for (Chunk chunk = {0}; next_chunk(tally->layout, &in, &chunk);)
            add_chunk(tally, chunk);
    return !in.failed;
}
