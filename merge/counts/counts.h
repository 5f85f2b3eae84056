// The counts of one object, for reading: what a parser gives, and what the engine and the tools
// take. It points to the counters where they lie, so parsing copies none. A Tally is for adding up.
#pragma once

#include "merge/counts/layout.h"

// Start from {0}. Parsing again reuses the memory, which is what makes small dumps cheap.
typedef struct {
    Layout layout;
    uint32_t stamp;
    uint64_t runs, sum_max;
    uint64_t arcs; // the sum of all arc counters
    // For each record of the layout, its counters, or NULL if all are zero. See load_counter.
    const uint8_t **payloads;

    Span image;          // what they were parsed from, or empty
    bool lacks_end_mark; // Nothing in the image shows that it was not cut at a record's end.

    uint32_t function_room, record_room;
    uint8_t *converted; // It holds the payloads when the image itself cannot.
    uint8_t *summary;   // The same, for a summary that a parser has put together.
    void *for_next;     // what a parser keeps to read another image of this layout faster
} Counts;

// Makes them all zero, with a copy of `layout`.
void counts_start(Counts *counts, const Layout *layout);

void counts_clear(Counts *counts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Counts, counts_clear)

// The size of their image or, if there is none, roughly that of a file with all zeros written out.
size_t counts_size(const Counts *counts);

// The arc counters of one function or other part.
typedef struct {
    const uint8_t *counters; // NULL if all are zero
    uint32_t count;
} ArcCounters;

static inline ArcCounters counts_arcs_in(const Counts *counts, RecordRange range)
{
    if (range.count == 0 || counts->layout.records[range.first].kind != KIND_ARCS)
        return (ArcCounters){NULL, 0};
    return (ArcCounters){counts->payloads[range.first], counts->layout.records[range.first].size};
}

static inline ArcCounters counts_arcs(const Counts *counts, const Function *function)
{
    return counts_arcs_in(counts, function_records(function));
}

uint64_t arcs_sum(ArcCounters arcs);

// The first record from `record` on that is not all zero, or the number of records.
static inline uint32_t counts_next_payload(const Counts *counts, uint32_t record)
{
    while (record < counts->layout.record_count && !counts->payloads[record])
        record++;
    return record;
}

static inline uint64_t payload_counter(const uint8_t *payload, size_t index)
{
    return payload ? load_counter(payload + index * sizeof(uint64_t)) : 0;
}

// How many counters a payload has, or more than `limit` if its lists run past that.
static inline uint64_t payload_length(const Layout *layout, Record record, const uint8_t *payload,
                                      uint64_t limit)
{
    const MergeRule rule = kinds[record.kind].rule;
    if (G_LIKELY(rule < RULE_VALUES))
        return record.size;
    if (G_UNLIKELY(rule != RULE_VALUES))
        return limit ? MAX(payload_counter(payload, 0), 1) : 1;
    if (list_width(layout->dialect->lists))
        return record.size * list_width(layout->dialect->lists);
    uint64_t at = 0;
    for (uint32_t site = 0; site < record.size; site++) {
        if (at + 2 > limit)
            return limit + 1;
        at += 2 + 2 * MIN(payload_counter(payload, at + 1), limit);
    }
    return at;
}

// Returns the OR of the counters, which tells both whether any is set and whether any is negative.
uint64_t payload_sum(Span payload, uint64_t *sum);

// The first counter from `at` on that is not zero, or `end`.
static inline const uint8_t *payload_skip_zeros(const uint8_t *at, const uint8_t *end)
{
    enum { STRETCH = 16 };
    for (; (size_t)(end - at) >= STRETCH * sizeof(uint64_t) && !load_counter(at);
         at += STRETCH * sizeof(uint64_t)) {
        uint64_t bits = 0;
        for (size_t i = 0; i < STRETCH; i++)
            bits |= load_counter(at + i * sizeof(uint64_t));
        if (bits)
            break;
    }
    while (at < end && load_counter(at) == 0)
        at += sizeof(uint64_t);
    return at;
}
