// Merged counts, and the one arithmetic that merges them. The result never depends on the order of
// additions, except in a value list that has overflowed and in a summary.
#pragma once

#include "merge/counts/counts.h"
#include "merge/counts/value_list.h"

// The counts of one record. NULL stands for all zero, which is what keeps tallies sparse.
typedef union {
    uint64_t *counters;
    ValueList *lists; // for kinds with RULE_VALUES
} Block;

typedef struct {
    uint64_t runs, sum_max;
    uint64_t arcs; // the sum of all arc counters
} Totals;

typedef struct {
    const Layout *layout; // It must outlive the tally.
    Totals totals;
    Block blocks[]; // one for each record of the layout
} Tally;

Tally *tally_new(const Layout *layout);
void tally_free(Tally *tally);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tally, tally_free)

// What is added must have a matching layout, and no function for which the tally has only a
// placeholder. A weight multiplies counts and `sum_max`, never `runs`.
void tally_add_counts(Tally *tally, const Counts *counts);
void tally_add(Tally *tally, const Tally *other, uint64_t weight);
void totals_add(Totals *totals, Totals other, uint64_t weight);

// Adds the counters of one record, as they lie in a file. It leaves the totals alone.
void tally_add_payload(Tally *tally, uint32_t index, const uint8_t *restrict payload);

// Adds one record of another tally, whatever its layout, to a record of the same kind and size.
void tally_add_block(Tally *tally, uint32_t record, Block block, uint64_t weight);

// The block of a record, allocated if it was all zero.
Block tally_block(Tally *tally, uint32_t record);

// Takes over what one of the dialect's SummaryRules gave.
void tally_set_summary(Tally *tally, uint32_t record, uint64_t *summary);

// How many counters a block has that is neither NULL nor made of lists.
static inline uint64_t block_length(Record record, Block block)
{
    return record.kind == KIND_SUMMARY ? MAX(block.counters[0], 1) : record.size;
}

// The sum of the arc counters of one function.
uint64_t tally_function_arcs(const Tally *tally, uint32_t function);

// Takes from `other`, which has the very same layout, each part whose arcs sum to more. A summary
// goes with the larger `sum_max`.
void tally_take_peaks(Tally *tally, Tally *other);

// Removes what differs between equal runs: first-run times, addresses, overflowed value lists,
// and what the order of additions left in a summary.
void tally_make_reproducible(Tally *tally);

static inline uint64_t merge_counter(MergeRule rule, uint64_t held, uint64_t added)
{
    if (rule == RULE_ADD)
        return count_add(held, added);
    if (rule == RULE_OR)
        return held | added;
    return held - 1 < added - 1 ? held : added; // Zero, for "never ran", wraps to the latest.
}

static inline uint64_t weigh_counter(MergeRule rule, uint64_t counter, uint64_t weight)
{
    return rule == RULE_ADD ? count_times(counter, weight) : counter;
}
