// Clang does not mark the arcs by which a call throws, but they have a shape of their own. Each is
// the second of two, and leads to a landing pad: a block that starts on the function's last line,
// is entered in no other way, and is followed by code that only exceptions reach.
#include "merge/formats/gcov/dialects.h"
#include "merge/formats/gcov/gcov.h"

typedef struct {
    uint32_t first_line, first_arc, arc_count;
    bool is_entered, is_pad, is_ordinary;
} PadBlock;

static bool may_throw(const NotesFunction *function)
{
    return g_str_has_prefix(function->name, "_Z") || !g_str_has_suffix(function->source, ".c");
}

static void find_candidates(const BlockLines *lines, const Graph *graph, PadBlock *blocks)
{
    uint32_t last_line = 0;
    for (uint32_t i = lines->line_count; i-- > 0;) {
        const BlockLine *at = &lines->lines[i];
        if (at->block < graph->block_count && at->source == lines->lines[0].source) {
            blocks[at->block].first_line = at->line;
            last_line = MAX(last_line, at->line);
        }
    }
    for (uint32_t b = 0; b < graph->block_count; b++)
        blocks[b].is_pad = blocks[b].first_line == last_line;
    for (uint32_t i = graph->arc_count; i-- > 0;) {
        blocks[graph->arcs[i].from].first_arc = i;
        blocks[graph->arcs[i].from].arc_count++;
    }
    for (uint32_t i = 0; i < graph->arc_count; i++) {
        const PadBlock *from = &blocks[graph->arcs[i].from];
        blocks[graph->arcs[i].to].is_pad &=
            from->arc_count == 2 && i != from->first_arc && from->first_line != last_line;
        blocks[graph->arcs[i].to].is_entered = true;
    }
}

// Since clang leaves out some arcs, ordinary code may also start where no arc leads.
static void mark_ordinary(const Graph *graph, PadBlock *blocks)
{
    g_autofree uint32_t *waiting = g_new(uint32_t, graph->block_count);
    uint32_t count = 0;
    for (uint32_t b = 0; b < graph->block_count; b++) {
        blocks[b].is_ordinary = b == EXIT_BLOCK || (!blocks[b].is_entered && !blocks[b].is_pad);
        if (blocks[b].is_ordinary)
            waiting[count++] = b;
    }
    while (count > 0) {
        const PadBlock *from = &blocks[waiting[--count]];
        for (uint32_t i = from->first_arc; i < from->first_arc + from->arc_count; i++) {
            PadBlock *to = &blocks[graph->arcs[i].to];
            if (!to->is_pad && !to->is_ordinary)
                waiting[count++] = graph->arcs[i].to;
            to->is_ordinary = to->is_ordinary || !to->is_pad;
        }
    }
}

void gcov_find_throws(const Notes *notes, const NotesFunction *function, const BlockLines *lines,
                      Graph *graph)
{
    if (!gcov_dialect(notes->dialect)->clang || !may_throw(function) || lines->line_count == 0)
        return;
    g_autofree PadBlock *blocks = g_new0(PadBlock, graph->block_count);
    find_candidates(lines, graph, blocks);
    mark_ordinary(graph, blocks);
    for (uint32_t i = 0; i < graph->arc_count; i++)
        blocks[graph->arcs[i].from].is_pad &= !blocks[graph->arcs[i].to].is_ordinary;
    for (uint32_t i = 0; i < graph->arc_count; i++)
        graph->arcs[i].throws = blocks[graph->arcs[i].to].is_pad;
}
