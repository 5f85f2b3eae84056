// What one function counts, and the layouts that are made of such functions.
#pragma once

#include "merge/formats/llvm/llvm.h"

// The values are those of the files.
typedef enum { VALUES_CALLS, VALUES_SIZES, VALUES_VTABLES, VALUE_KINDS } ValueKind;

static const Kind kind_of_values[VALUE_KINDS] = {KIND_INDIRECT_CALL, KIND_TOPN, KIND_VTABLES};

// It has no padding, so two compare with memcmp.
typedef struct {
    uint32_t counters, bitmap_bytes;
    uint32_t sites[VALUE_KINDS];
} Shape;

static inline uint64_t shape_sites(const Shape *shape)
{
    return (uint64_t)shape->sites[VALUES_CALLS] + shape->sites[VALUES_SIZES] +
           shape->sites[VALUES_VTABLES];
}

// The counts of one function in a tally. Each pointer is NULL for all zero.
typedef struct {
    Shape shape;
    const uint64_t *counters, *bitmap;
    const ValueList *lists[VALUE_KINDS];
} FunctionCounts;

FunctionCounts function_counts(const Tally *tally, const Function *function);

// A parser starts a layout, adds each function, sets the names, and seals it.
void layout_start(Counts *counts, uint32_t version);
void layout_make_room(Counts *counts);
void layout_seal(Counts *counts);

static inline void layout_add_record(Counts *counts, Kind kind, uint32_t size)
{
    if (size) {
        counts->payloads[counts->layout.record_count] = NULL;
        counts->layout.records[counts->layout.record_count++] = (Record){kind, size};
    }
}

// Returns the index of its first record. All its payloads are NULL.
static inline uint32_t layout_add_function(Counts *counts, uint64_t key, uint64_t hash,
                                           const Shape *shape)
{
    Layout *layout = &counts->layout;
    const uint32_t first = layout->record_count;
    if (G_UNLIKELY(layout->function_count == counts->function_room ||
                   first + 2 + VALUE_KINDS > counts->record_room))
        layout_make_room(counts);
    layout_add_record(counts, KIND_ARCS, shape->counters);
    layout_add_record(counts, KIND_CONDITIONS, shape->bitmap_bytes);
    for (ValueKind kind = 0; kind < VALUE_KINDS; kind++)
        layout_add_record(counts, kind_of_values[kind], shape->sites[kind]);
    layout->functions[layout->function_count++] =
        (Function){key, (uint32_t)(hash >> 32), (uint32_t)hash, first,
                   (uint16_t)(layout->record_count - first)};
    return first;
}

// Makes these the payload of a record of counters, unless all are zero. False if one is negative.
static inline bool counts_set_counters(Counts *counts, uint32_t record, const uint8_t *counters)
{
    uint64_t sum;
    const uint64_t bits =
        payload_sum((Span){counters, (size_t)counts->layout.records[record].size * WORD}, &sum);
    counts->payloads[record] = bits ? counters : NULL;
    counts->arcs = count_add(counts->arcs, sum);
    return bits <= COUNT_MAX;
}

// Whether a parser could have made these functions and records. One from a store can claim
// anything.
bool layout_has_shapes(const Layout *layout);
