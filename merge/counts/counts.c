#include "merge/counts/counts.h"

void counts_start(Counts *counts, const Layout *layout)
{
    g_autofree Layout *copy = layout_copy(layout);
    counts_clear(counts);
    counts->layout = *copy;
    counts->function_room = copy->function_count;
    counts->record_room = copy->record_count;
    counts->payloads = g_new0(const uint8_t *, copy->record_count);
}

void counts_clear(Counts *counts)
{
    g_free(counts->layout.functions);
    g_free(counts->layout.records);
    g_free(counts->layout.names);
    g_free(counts->for_next);
    g_free(counts->summary);
    g_free(counts->payloads);
    g_free(counts->converted);
    *counts = (Counts){0};
}

size_t counts_size(const Counts *counts)
{
    if (counts->image.size)
        return counts->image.size;
    const Layout *layout = &counts->layout;
    size_t size = sizeof(Layout) + layout->function_count * sizeof(Function);
    for (uint32_t r = 0; r < layout->record_count; r++)
        size +=
            sizeof(Record) + sizeof(uint64_t) * payload_length(layout, layout->records[r],
                                                               counts->payloads[r], COUNTERS_MAX);
    return size;
}

uint64_t payload_sum(Span payload, uint64_t *sum)
{
    uint64_t bits = 0;
    uint64_t total = 0;
    for (size_t at = 0; at < payload.size; at += sizeof(uint64_t)) {
        const uint64_t counter = load_counter(payload.data + at);
        bits |= counter;
        total += counter;
    }
    if (bits > COUNT_MAX / COUNTERS_MAX) { // The quick sum may have wrapped.
        total = 0;
        for (size_t at = 0; at < payload.size; at += sizeof(uint64_t))
            total = count_add(total, load_counter(payload.data + at) & COUNT_MAX);
    }
    *sum = total;
    return bits;
}

uint64_t arcs_sum(ArcCounters arcs)
{
    uint64_t sum = 0;
    if (arcs.counters)
        payload_sum((Span){arcs.counters, arcs.count * sizeof(uint64_t)}, &sum);
    return sum;
}
