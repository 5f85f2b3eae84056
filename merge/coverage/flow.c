#include "merge/coverage/flow.h"

bool flow_build(Flow *flow, const Notes *notes, const NotesFunction *function)
{
    if (!notes_read_graph(notes, function, &flow->graph))
        return false;
    flow->is_inexact = !notes->dialect->flow_is_exact;
    if (flow->graph.block_count > flow->block_room) {
        flow->block_room = 2 * flow->graph.block_count;
        flow->blocks = g_renew(FlowBlock, flow->blocks, flow->block_room);
    }
    if (flow->graph.arc_count > flow->arc_room) {
        flow->arc_room = 2 * flow->graph.arc_count;
        flow->arc_counts = g_renew(FlowCount, flow->arc_counts, flow->arc_room);
    }
    return true;
}

void flow_clear(Flow *flow)
{
    g_free(flow->arc_counts);
    g_free(flow->graph.arcs);
    g_free(flow->blocks);
    *flow = (Flow){0};
}

// A function is left as often as it is entered, so its two ends are solved as one block.
static FlowBlock *junction(const Flow *flow, uint32_t block)
{
    return &flow->blocks[block == EXIT_BLOCK ? ENTRY_BLOCK : block];
}

static void book_arc(Flow *flow, uint32_t index)
{
    const Arc *arc = &flow->graph.arcs[index];
    const FlowCount count = flow->arc_counts[index];
    junction(flow, arc->from)->excess -= count;
    junction(flow, arc->to)->excess += count;
    flow->blocks[arc->from].count += count;
}

static FlowBlock *root_of(const Flow *flow, FlowBlock *block)
{
    while (block != &flow->blocks[block->towards_root]) {
        block->towards_root = flow->blocks[block->towards_root].towards_root;
        block = &flow->blocks[block->towards_root];
    }
    return block;
}

// Clang leaves out some arcs, so that those without counters may form several trees. The lowest
// block of each is its root, and need not balance.
static void find_roots(Flow *flow)
{
    for (uint32_t b = 0; b < flow->graph.block_count; b++)
        flow->blocks[b].towards_root = b;
    for (uint32_t i = 0; i < flow->graph.arc_count; i++) {
        if (flow->graph.arcs[i].counted)
            continue;
        FlowBlock *from = root_of(flow, junction(flow, flow->graph.arcs[i].from));
        FlowBlock *to = root_of(flow, junction(flow, flow->graph.arcs[i].to));
        from->towards_root = to->towards_root = MIN(from->towards_root, to->towards_root);
    }
}

// Takes leaves off the tree, starting at `block`, for as long as that makes a new leaf.
static uint32_t peel(Flow *flow, FlowBlock *block)
{
    uint32_t solved = 0;
    for (; block != &flow->blocks[block->towards_root] && block->unknown_count == 1; solved++) {
        const uint32_t index = block->unknown_arcs;
        const Arc *arc = &flow->graph.arcs[index];
        const bool leaves = junction(flow, arc->from) == block;
        flow->arc_counts[index] = leaves ? block->excess : -block->excess;
        // llvm-cov ignores the sign.
        if (flow->is_inexact && flow->arc_counts[index] < 0) {
            flow->arc_counts[index] = -flow->arc_counts[index];
            flow->dropped_sign = true;
        }
        book_arc(flow, index);
        block->unknown_count = 0;
        block = junction(flow, leaves ? arc->to : arc->from);
        block->unknown_count--;
        block->unknown_arcs ^= index;
    }
    return solved;
}

static bool derive_tree(Flow *flow)
{
    memset(flow->blocks, 0, flow->graph.block_count * sizeof(FlowBlock));
    flow->dropped_sign = false;
    if (flow->is_inexact)
        find_roots(flow);
    for (uint32_t i = 0; i < flow->graph.arc_count; i++) {
        const Arc *arc = &flow->graph.arcs[i];
        if (i == 0 || arc->from != arc[-1].from)
            flow->blocks[arc->from].first_arc = i;
        if (arc->counted) {
            book_arc(flow, i);
            continue;
        }
        FlowBlock *ends[] = {junction(flow, arc->from), junction(flow, arc->to)};
        for (size_t end = 0; end < G_N_ELEMENTS(ends); end++) {
            ends[end]->unknown_count++;
            ends[end]->unknown_arcs ^= i;
        }
    }
    uint32_t known = flow->graph.counter_count;
    for (uint32_t b = 0; b < flow->graph.block_count; b++)
        known += peel(flow, &flow->blocks[b]);
    return known == flow->graph.arc_count;
}

bool flow_solve(Flow *flow, ArcCounters arcs)
{
    if (arcs.count != flow->graph.counter_count)
        return false;
    for (uint32_t i = 0, next = 0; i < flow->graph.arc_count; i++)
        if (flow->graph.arcs[i].counted)
            flow->arc_counts[i] = payload_counter(arcs.counters, next++);
    return derive_tree(flow);
}

bool flow_solve_tallied(Flow *flow, const uint64_t *counters, uint32_t count)
{
    if (count != flow->graph.counter_count)
        return false;
    for (uint32_t i = 0, next = 0; i < flow->graph.arc_count; i++)
        if (flow->graph.arcs[i].counted)
            flow->arc_counts[i] = counters[next++];
    return derive_tree(flow);
}

uint64_t flow_calls(const Flow *flow)
{
    return flow_clamp(flow->blocks[ENTRY_BLOCK].count);
}

bool flow_is_negative(const Flow *flow)
{
    for (uint32_t i = 0; i < flow->graph.arc_count; i++)
        if (flow->arc_counts[i] < 0 && !flow->graph.arcs[i].fake)
            return true;
    // Where arcs are missing, even right counters do not agree.
    return flow->dropped_sign &&
           flow->graph.arc_count - flow->graph.counter_count + 2 == flow->graph.block_count;
}
