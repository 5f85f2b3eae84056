#include "merge/coverage/lines.h"

#define NO_ARC UINT32_MAX

// The arcs that stay on the line, with the counts that no loop has claimed yet.
typedef struct {
    uint32_t from, to;
    FlowCount left;
    uint32_t sibling; // the next arc from the same block
} InnerArc;

typedef struct {
    uint32_t first_arc;
    // During a search.
    uint32_t seen_in, next_arc, came_by;
} LineBlock;

// The last arc of a loop through `start` and later blocks, or NO_ARC. `came_by` leads back from it.
static uint32_t find_loop(LineBlock *blocks, const InnerArc *arcs, uint32_t start, uint32_t search)
{
    blocks[start].next_arc = blocks[start].first_arc;
    for (uint32_t at = start;;) {
        const uint32_t index = blocks[at].next_arc;
        if (index == NO_ARC && at == start)
            return NO_ARC;
        if (index == NO_ARC) {
            at = arcs[blocks[at].came_by].from;
            continue;
        }
        const InnerArc *arc = &arcs[index];
        blocks[at].next_arc = arc->sibling;
        if (arc->left <= 0 || arc->to < start || blocks[arc->to].seen_in == search)
            continue;
        if (arc->to == start)
            return index;
        at = arc->to;
        blocks[at].seen_in = search;
        blocks[at].next_arc = blocks[at].first_arc;
        blocks[at].came_by = index;
    }
}

static FlowCount take_loop(const LineBlock *blocks, InnerArc *arcs, uint32_t last)
{
    const uint32_t start = arcs[last].to;
    FlowCount turns = arcs[last].left;
    for (uint32_t at = arcs[last].from; at != start; at = arcs[blocks[at].came_by].from)
        turns = MIN(turns, arcs[blocks[at].came_by].left);
    for (uint32_t at = arcs[last].from; at != start; at = arcs[blocks[at].came_by].from)
        arcs[blocks[at].came_by].left -= turns;
    arcs[last].left -= turns;
    return turns;
}

// The blocks have their places on the line, which count from 1.
static FlowCount count_turns(const Flow *flow, const uint32_t *listed, uint32_t count,
                             uint32_t inner_count)
{
    g_autofree LineBlock *blocks = g_new0(LineBlock, count);
    g_autofree InnerArc *inner = g_new(InnerArc, inner_count);
    for (uint32_t from = 0, next = 0; from < count; from++) {
        uint32_t *link = &blocks[from].first_arc;
        FOR_EACH_ARC_FROM (i, flow, listed[from]) {
            const uint32_t to = flow->blocks[flow->graph.arcs[i].to].place_on_line;
            if (!to || flow->blocks[listed[from]].place_on_line != from + 1)
                continue;
            inner[next] = (InnerArc){from, to - 1, flow->arc_counts[i]};
            *link = next;
            link = &inner[next++].sibling;
        }
        *link = NO_ARC;
    }
    FlowCount turns = 0;
    for (uint32_t start = 0, search = 0; start < count; start++)
        for (uint32_t last; (last = find_loop(blocks, inner, start, ++search)) != NO_ARC;)
            turns += take_loop(blocks, inner, last);
    return turns;
}

uint64_t line_count_of_owners(const Flow *flow, const uint32_t *blocks, uint32_t count)
{
    FlowCount total = 0;
    for (uint32_t b = 0; b < count; b++) {
        FlowBlock *block = &flow->blocks[blocks[b]];
        total += block->count + (blocks[b] == ENTRY_BLOCK ? 0 : block->excess);
        block->place_on_line = b + 1;
        block->times_on_line++;
    }
    uint32_t inner_count = 0;
    bool leads_back = false;
    for (uint32_t b = 0; b < count; b++) {
        if (flow->blocks[blocks[b]].place_on_line != b + 1)
            continue;
        FOR_EACH_ARC_FROM (i, flow, blocks[b]) {
            const FlowBlock *to = &flow->blocks[flow->graph.arcs[i].to];
            if (!to->place_on_line)
                continue;
            total -= flow->arc_counts[i] * to->times_on_line;
            inner_count++;
            leads_back |= to->place_on_line <= b + 1 && flow->arc_counts[i] > 0;
        }
    }
    if (leads_back)
        total += count_turns(flow, blocks, count, inner_count);
    for (uint32_t b = 0; b < count; b++)
        flow->blocks[blocks[b]].place_on_line = flow->blocks[blocks[b]].times_on_line = 0;
    return flow_clamp(total);
}

uint64_t line_count_of_touching(const Flow *flow, const uint32_t *blocks, uint32_t count)
{
    FlowCount total = 0;
    for (uint32_t b = 0; b < count; b++)
        total += flow->blocks[blocks[b]].count;
    return flow_clamp(total);
}

LineBlocks *line_blocks_find(const Notes *notes, const NotesFunction *function, const char *source,
                             uint32_t first_line, uint32_t last_line)
{
    const uint32_t wanted = notes_source_index(notes, source);
    g_auto(BlockLines) lines = {0};
    notes_read_lines(notes, function, &lines);
    g_autoptr(GArray) touching = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t i = 0; i < lines.line_count; i++) {
        const BlockLine *at = &lines.lines[i];
        if (at->touches && at->source == wanted &&
            (first_line == ANY_LINE || (at->line >= first_line && at->line <= last_line)))
            g_array_append_val(touching, at->block);
    }
    return touching->len ? g_memdup2(&(LineBlocks){g_steal_pointer(&touching)}, sizeof(LineBlocks))
                         : NULL;
}

void line_blocks_free(LineBlocks *blocks)
{
    g_array_unref(blocks->touching);
    g_free(blocks);
}

bool line_blocks_ran(const LineBlocks *blocks, const Flow *flow)
{
    for (guint i = 0; i < blocks->touching->len; i++) {
        const uint32_t block = g_array_index(blocks->touching, uint32_t, i);
        if (block < flow->graph.block_count && flow->blocks[block].count > 0)
            return true;
    }
    return false;
}
