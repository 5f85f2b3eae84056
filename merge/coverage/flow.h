// The flow graph of one function. Only the arcs outside a spanning tree have counters; the counts
// of the others follow, because what enters a block also leaves it.
#pragma once

#include "merge/counts/counts.h"
#include "merge/formats/notes.h"

// Wide enough for any sum of counters, and signed, because counts that do not agree go negative.
typedef __int128 FlowCount;

typedef struct {
    FlowCount count;                       // how often it was left
    FlowCount excess;                      // how much more often it was entered
    uint32_t first_arc;                    // The others that leave it follow.
    uint32_t place_on_line, times_on_line; // for lines.c, which leaves them zero
    // While solving.
    uint32_t towards_root;                // a lower block of the same tree, or the block itself
    uint32_t unknown_count, unknown_arcs; // The second is the XOR of their indices.
} FlowBlock;

// Start from {0}. Building again reuses the memory.
typedef struct {
    Graph graph;
    FlowCount *arc_counts;
    FlowBlock *blocks;
    uint32_t arc_room, block_room;
    bool is_inexact;   // See Dialect.flow_is_exact.
    bool dropped_sign; // The last solution had to make a negative count positive.
} Flow;

// False if the notes hold no graph for the function.
bool flow_build(Flow *flow, const Notes *notes, const NotesFunction *function);
void flow_clear(Flow *flow);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Flow, flow_clear)

// These set every count. False if the counters are not those of this graph.
bool flow_solve(Flow *flow, ArcCounters arcs);
bool flow_solve_tallied(Flow *flow, const uint64_t *counters, uint32_t count);

static inline uint64_t flow_clamp(FlowCount count)
{
    return count < 0 ? 0 : (uint64_t)MIN(count, (FlowCount)COUNT_MAX);
}

// Loops over the indices of the arcs that leave a block of a solved graph.
#define FOR_EACH_ARC_FROM(index, flow, block)                                            \
    for (uint32_t index = (flow)->blocks[block].first_arc;                               \
         (index) < (flow)->graph.arc_count && (flow)->graph.arcs[index].from == (block); \
         (index)++)

// These two need a solved graph.
uint64_t flow_calls(const Flow *flow);
bool flow_is_negative(const Flow *flow);
