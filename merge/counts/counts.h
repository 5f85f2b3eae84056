// One validated image of one object. Parsing copies no counters and allocates for none.
#pragma once

#include "merge/counts/layout.h"
#include "merge/formats/parse_error.h"

// Start from {0}. Parsing again reuses the memory, which is what makes small dumps cheap.
typedef struct {
    Layout layout;
    uint32_t stamp;
    uint32_t runs, sum_max;
    uint64_t arcs; // the sum of all arc counters
    // For each record of the layout, its counters inside the image, or NULL if all are zero.
    const uint8_t **payloads;

    uint32_t function_room, record_room;
    uint8_t *converted; // holds the payloads when the image itself cannot
} Dump;

// The image must outlive the result. Bytes after the terminator are ignored, since runtimes never
// truncate. After a fault, the dump is good only for parsing again or clearing.
Fault dump_parse(Dump *dump, Span image);

// The arc counters of one function.
typedef struct {
    const uint8_t *counters; // NULL if all are zero
    uint32_t count;
} DumpArcs;

DumpArcs dump_arcs(const Dump *dump, const Function *function);
uint64_t arcs_sum(DumpArcs arcs);

static inline uint64_t payload_counter(const uint8_t *payload, size_t index)
{
    return payload ? load_counter(payload + index * sizeof(uint64_t)) : 0;
}

// The first record from `record` on that is not all zero, or the number of records.
static inline uint32_t dump_next_payload(const Dump *dump, uint32_t record)
{
    while (record < dump->layout.record_count && !dump->payloads[record])
        record++;
    return record;
}

void dump_clear(Dump *dump);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Dump, dump_clear)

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

// For an image that arrives in pieces: whether it now reaches its terminator. `cursor` starts at 0
// and remembers how far earlier calls came. An image of unknown version never ends, nor does a
// gmon.out file, which has no terminator.
bool dump_is_complete(Span image, size_t *cursor);
