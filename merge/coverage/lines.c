#include "merge/coverage/lines.h"

#define NO_ARC UINT32_MAX

typedef struct {
    uint32_t line;
    LineBlocks *blocks;
} LineSearch;

static void list_block(uint32_t block, LineRelation relation, uint32_t line, void *context)
{
    const LineSearch *search = context;
    if (relation == BLOCK_TOUCHES_LINE && (line == search->line || search->line == ANY_LINE))
        g_array_append_val(search->blocks->touching, block);
    else if (line == search->line)
        g_array_append_val(search->blocks->owned, block);
}

LineBlocks *line_blocks_find(const Notes *notes, const NotesFunction *function, const char *source,
                             uint32_t line)
{
    LineBlocks *blocks = g_new(LineBlocks, 1);
    *blocks = (LineBlocks){g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                           g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                           g_str_equal(source, function->source)};
    notes_each_line(notes, function, source, list_block, &(LineSearch){line, blocks});
    if (blocks->touching->len == 0)
        g_clear_pointer(&blocks, line_blocks_free);
    return blocks;
}

void line_blocks_free(LineBlocks *blocks)
{
    g_array_unref(blocks->touching);
    g_array_unref(blocks->owned);
    g_free(blocks);
}

bool line_is_counted_apart(const Notes *notes, const NotesFunction *function,
                           const LineBlocks *blocks, uint32_t line)
{
    if (!blocks->own_file || line < function->line || line > function->last_line)
        return false;
    for (guint i = 0; i < notes->functions->len; i++) {
        const NotesFunction *other = &g_array_index(notes->functions, NotesFunction, i);
        if (other != function && !other->artificial && other->line == function->line &&
            g_str_equal(other->source, function->source))
            return true;
    }
    return false;
}

// The arcs that stay on the line, with the counts that no loop has claimed yet.
typedef struct {
    uint32_t from, to;
    FlowCount left;
    uint32_t sibling; // the next arc from the same block
} InnerArc;

typedef struct {
    uint32_t times_listed;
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

static uint64_t count_entries(const GArray *owned, const Flow *flow)
{
    g_autofree LineBlock *blocks = g_new(LineBlock, flow->graph.block_count);
    for (uint32_t b = 0; b < flow->graph.block_count; b++)
        blocks[b] = (LineBlock){.first_arc = NO_ARC};
    for (guint i = 0; i < owned->len; i++)
        if (g_array_index(owned, uint32_t, i) < flow->graph.block_count)
            blocks[g_array_index(owned, uint32_t, i)].times_listed++;

    FlowCount count = flow->blocks[ENTRY_BLOCK].count * blocks[ENTRY_BLOCK].times_listed;
    g_autofree InnerArc *inner = g_new(InnerArc, flow->graph.arc_count + 1);
    for (uint32_t i = flow->graph.arc_count; i-- > 0;) {
        const Arc *arc = &flow->graph.arcs[i];
        if (!blocks[arc->from].times_listed) {
            count += flow->arc_counts[i] * blocks[arc->to].times_listed;
        } else if (blocks[arc->to].times_listed) {
            inner[i] =
                (InnerArc){arc->from, arc->to, flow->arc_counts[i], blocks[arc->from].first_arc};
            blocks[arc->from].first_arc = i;
        }
    }
    for (uint32_t start = 0, search = 0; start < flow->graph.block_count; start++)
        for (uint32_t last; (last = find_loop(blocks, inner, start, ++search)) != NO_ARC;)
            count += take_loop(blocks, inner, last);
    return flow_clamp(count);
}

static uint64_t count_blocks(const GArray *touching, const Flow *flow)
{
    FlowCount count = 0;
    for (guint i = 0; i < touching->len; i++)
        if (g_array_index(touching, uint32_t, i) < flow->graph.block_count)
            count += flow->blocks[g_array_index(touching, uint32_t, i)].count;
    return flow_clamp(count);
}

bool line_blocks_ran(const LineBlocks *blocks, const Flow *flow)
{
    return count_blocks(blocks->touching, flow) > 0;
}

void line_count_add(LineCount *count, const LineBlocks *blocks, const Flow *flow, bool apart)
{
    const bool owns = blocks->owned->len > 0;
    count->has_owner |= owns && !apart;
    if (!flow)
        return;
    uint64_t *sum = apart ? &count->apart : owns ? &count->entered : &count->touched;
    *sum = count_add(*sum, owns ? count_entries(blocks->owned, flow)
                                : count_blocks(blocks->touching, flow));
}

uint64_t line_count_total(const LineCount *count)
{
    return count_add(count->apart, count->has_owner ? count->entered : count->touched);
}
