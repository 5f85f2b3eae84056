#include "merge/coverage/flow.h"

#include "merge/formats/gcov/notes_reader.h"

enum { ARC_ON_TREE = 1, ARC_FAKE = 2, WORD = 4 };

static bool read_blocks(Flow *flow, NotesReader *record, const NotesFunction *function)
{
    // Clang writes a word for each block, GCC their number. Either way each has an arc.
    const size_t words = wire_left(&record->in) / WORD;
    const size_t count = words == 1 ? notes_read_word(record) : words;
    if (flow->block_count || count <= EXIT_BLOCK || count > function->body.size)
        return false;
    flow->block_count = (uint32_t)count;
    if (count > flow->block_room) {
        flow->block_room = 2 * flow->block_count;
        flow->blocks = g_renew(FlowBlock, flow->blocks, flow->block_room);
    }
    return true;
}

static bool read_arcs(Flow *flow, NotesReader *record)
{
    const uint32_t from = notes_read_word(record);
    const uint32_t count = (uint32_t)(wire_left(&record->in) / WORD / 2);
    if (flow->arc_count + count > flow->arc_room) {
        flow->arc_room = 2 * (flow->arc_count + count);
        flow->arcs = g_renew(Arc, flow->arcs, flow->arc_room);
    }
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t to = notes_read_word(record);
        const uint32_t flags = notes_read_word(record);
        if (from >= flow->block_count || to >= flow->block_count)
            return false;
        flow->arcs[flow->arc_count++] = (Arc){from, to, !(flags & ARC_ON_TREE), flags & ARC_FAKE};
        flow->counter_count += !(flags & ARC_ON_TREE);
    }
    return true;
}

bool flow_build(Flow *flow, const Notes *notes, const NotesFunction *function)
{
    flow->arc_count = flow->block_count = flow->counter_count = 0;
    NotesReader reader = notes_reader(notes, function->body);
    NotesReader record;
    for (uint32_t tag; notes_read_record(&reader, &tag, &record) && tag != TAG_LINES;) {
        if (tag == TAG_BLOCKS && !read_blocks(flow, &record, function))
            return false;
        if (tag == TAG_ARCS && !read_arcs(flow, &record))
            return false;
    }
    return flow->block_count > 0;
}

void flow_clear(Flow *flow)
{
    g_free(flow->arcs);
    g_free(flow->blocks);
    *flow = (Flow){0};
}

// A function is left as often as it is entered, so its two ends are solved as one block.
static FlowBlock *junction(const Flow *flow, uint32_t block)
{
    return &flow->blocks[block == EXIT_BLOCK ? ENTRY_BLOCK : block];
}

static void settle(Flow *flow, const Arc *arc)
{
    junction(flow, arc->from)->excess -= arc->count;
    junction(flow, arc->to)->excess += arc->count;
    flow->blocks[arc->from].count += arc->count;
}

// Takes leaves off the tree, starting at `block`, for as long as that makes a new leaf.
static uint32_t peel(Flow *flow, FlowBlock *block)
{
    uint32_t solved = 0;
    for (; block != flow->blocks && block->unknown_count == 1; solved++) {
        const uint32_t index = block->unknown_arcs;
        Arc *arc = &flow->arcs[index];
        const bool leaves = junction(flow, arc->from) == block;
        arc->count = leaves ? block->excess : -block->excess;
        settle(flow, arc);
        block->unknown_count = 0;
        block = junction(flow, leaves ? arc->to : arc->from);
        block->unknown_count--;
        block->unknown_arcs ^= index;
    }
    return solved;
}

static bool derive_tree(Flow *flow)
{
    memset(flow->blocks, 0, flow->block_count * sizeof(FlowBlock));
    for (uint32_t i = 0; i < flow->arc_count; i++) {
        const Arc *arc = &flow->arcs[i];
        if (arc->counted) {
            settle(flow, arc);
            continue;
        }
        FlowBlock *ends[] = {junction(flow, arc->from), junction(flow, arc->to)};
        for (size_t end = 0; end < G_N_ELEMENTS(ends); end++) {
            ends[end]->unknown_count++;
            ends[end]->unknown_arcs ^= i;
        }
    }
    uint32_t known = flow->counter_count;
    for (uint32_t b = 0; b < flow->block_count; b++)
        known += peel(flow, &flow->blocks[b]);
    return known == flow->arc_count;
}

bool flow_solve(Flow *flow, DumpArcs arcs)
{
    if (arcs.count != flow->counter_count)
        return false;
    for (uint32_t i = 0, next = 0; i < flow->arc_count; i++)
        if (flow->arcs[i].counted)
            flow->arcs[i].count = payload_counter(arcs.counters, next++);
    return derive_tree(flow);
}

bool flow_solve_tallied(Flow *flow, const uint64_t *counters, uint32_t count)
{
    if (count != flow->counter_count)
        return false;
    for (uint32_t i = 0, next = 0; i < flow->arc_count; i++)
        if (flow->arcs[i].counted)
            flow->arcs[i].count = counters[next++];
    return derive_tree(flow);
}

uint64_t flow_calls(const Flow *flow)
{
    return flow_clamp(flow->blocks[ENTRY_BLOCK].count);
}

bool flow_is_negative(const Flow *flow)
{
    for (uint32_t i = 0; i < flow->arc_count; i++)
        if (flow->arcs[i].count < 0 && !flow->arcs[i].fake)
            return true;
    return false;
}
