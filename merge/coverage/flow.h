// The flow graph of one function. Only the arcs outside a spanning tree have counters; the counts
// of the others follow, because what enters a block also leaves it.
#pragma once

#include "merge/counts/counts.h"
#include "merge/formats/notes.h"

// Wide enough for any sum of counters, and signed, because counts that do not agree go negative.
typedef __int128 FlowCount;

typedef struct {
    FlowCount count;
    // While solving.
    FlowCount excess;
    uint32_t unknown_count, unknown_arcs; // The second is the XOR of their indices.
} FlowBlock;

// Start from {0}. Building again reuses the memory.
typedef struct {
    Graph graph;
    FlowCount *arc_counts;
    FlowBlock *blocks;
    uint32_t arc_room, block_room;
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

// These two need a solved graph.
uint64_t flow_calls(const Flow *flow);
bool flow_is_negative(const Flow *flow);
