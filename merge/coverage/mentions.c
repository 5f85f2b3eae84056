#include "merge/coverage/mentions.h"

#define NO_DECISION UINT32_MAX

typedef struct {
    uint32_t first_arc, arc_count;
    uint32_t ways_out, throwing; // Neither counts fake arcs.
    uint32_t decision;
    bool is_entered;
    bool is_ordinary; // It can be reached without an exception.
    bool is_landing;  // An exception comes here first.
} BlockFacts;

typedef struct {
    const Notes *notes;
    PointChoice choice;
    Mentions *mentions;

    // These are of the function at hand.
    uint32_t function;
    Graph graph;
    BlockLines lines;
    GArray *blocks;             // of BlockFacts
    GHashTable *ordinary_lines; // the lines of ordinary blocks; NULL until it is needed
} Listing;

static BlockFacts *facts_of(const Listing *listing, uint32_t block)
{
    return &g_array_index(listing->blocks, BlockFacts, block);
}

static void mark_ordinary_blocks(const Listing *listing)
{
    g_autofree uint32_t *waiting = g_new(uint32_t, listing->graph.block_count);
    uint32_t count = 0;
    for (uint32_t b = 0; b < listing->graph.block_count; b++) {
        facts_of(listing, b)->is_ordinary = !facts_of(listing, b)->is_entered;
        if (facts_of(listing, b)->is_ordinary)
            waiting[count++] = b;
    }
    while (count > 0) {
        const BlockFacts *from = facts_of(listing, waiting[--count]);
        for (uint32_t i = 0; i < from->arc_count; i++) {
            const Arc *arc = &listing->graph.arcs[from->first_arc + i];
            if (arc->throws || facts_of(listing, arc->to)->is_ordinary)
                continue;
            facts_of(listing, arc->to)->is_ordinary = true;
            waiting[count++] = arc->to;
        }
    }
}

// False if the graph is damaged.
static bool study_blocks(Listing *listing)
{
    const Graph *graph = &listing->graph;
    g_array_set_size(listing->blocks, graph->block_count);
    for (uint32_t b = 0; b < graph->block_count; b++)
        *facts_of(listing, b) = (BlockFacts){.decision = NO_DECISION, .is_ordinary = true};
    bool throws = false;
    for (uint32_t i = 0; i < graph->arc_count; i++) {
        const Arc *arc = &graph->arcs[i];
        BlockFacts *from = facts_of(listing, arc->from);
        if (from->arc_count == 0)
            from->first_arc = i;
        if (from->first_arc + from->arc_count++ != i)
            return false;
        from->ways_out += !arc->fake;
        from->throwing += arc->throws;
        facts_of(listing, arc->to)->is_landing |= arc->throws;
        facts_of(listing, arc->to)->is_entered = true;
        throws |= arc->throws;
    }
    for (uint32_t d = 0; d < listing->lines.decision_count; d++) {
        const Decision *decision = &listing->lines.decisions[d];
        if (decision->block >= graph->block_count || decision->terms > TERMS_MAX)
            return false;
        facts_of(listing, decision->block)->decision = d;
    }
    for (uint32_t i = 0; i < listing->lines.line_count; i++)
        if (listing->lines.lines[i].block >= graph->block_count)
            return false;
    if (throws)
        mark_ordinary_blocks(listing);
    return true;
}

static void *line_key(const BlockLine *at)
{
    return GSIZE_TO_POINTER(key_of_pair(at->source, at->line));
}

// Cleaning up after an exception is put on the lines of ordinary code. The body of a handler has
// lines of its own, and its decisions are the programmer's.
static bool decides_for_exception(Listing *listing, const BlockLine *at)
{
    const BlockFacts *block = facts_of(listing, at->block);
    if (block->is_ordinary || block->is_landing)
        return !block->is_ordinary;
    if (!listing->ordinary_lines) {
        listing->ordinary_lines = g_hash_table_new(NULL, NULL);
        for (uint32_t i = 0; i < listing->lines.line_count; i++)
            if (facts_of(listing, listing->lines.lines[i].block)->is_ordinary)
                g_hash_table_add(listing->ordinary_lines, line_key(&listing->lines.lines[i]));
    }
    return g_hash_table_contains(listing->ordinary_lines, line_key(at));
}

static void list_branches(Listing *listing, const BlockLine *at, uint64_t key)
{
    const BlockFacts *block = facts_of(listing, at->block);
    const bool all_for_exception =
        block->ways_out - block->throwing < 2 || decides_for_exception(listing, at);
    KeyedList *branches = &listing->mentions->of[POINT_BRANCH];
    const uint32_t first = branches->count;
    for (uint32_t i = block->first_arc; i < block->first_arc + block->arc_count; i++) {
        const Arc *arc = &listing->graph.arcs[i];
        const bool for_exception = all_for_exception || arc->throws;
        const uint32_t flags = (for_exception ? MENTION_FOR_EXCEPTION : 0U) |
                               (arc->falls_through ? MENTION_FALLS_THROUGH : 0U);
        if (!arc->fake && (!for_exception || listing->choice.with_exceptions))
            keyed_add(branches, (Keyed){arc->to, listing->function, i << MENTION_BITS | flags});
    }
    if (listing->graph.branches_by_target && branches->count > first)
        keyed_sort(branches->items + first, branches->count - first);
    for (uint32_t i = first; i < branches->count; i++)
        branches->items[i].key = key;
}

static void list_conditions(Listing *listing, uint32_t decision, uint64_t key)
{
    for (uint32_t outcome = 0; outcome < 2 * listing->lines.decisions[decision].terms; outcome++) {
        const uint32_t bit = (2 * decision + outcome % 2) * TERMS_MAX + outcome / 2;
        keyed_add(&listing->mentions->of[POINT_CONDITION],
                  (Keyed){key, listing->function, bit << MENTION_BITS});
    }
}

static uint32_t file_of(const Listing *listing, uint32_t source)
{
    return source < listing->notes->sources->len ? listing->choice.files[source] : NO_FILE;
}

static bool list_function(Listing *listing, const NotesFunction *named)
{
    Mentions *mentions = listing->mentions;
    FunctionExtent *extent = &mentions->extents[listing->function];
    *extent = (FunctionExtent){file_of(listing, notes_source_index(listing->notes, named->source)),
                               MAX(named->line, named->last_line)};
    notes_read_lines(listing->notes, named, &listing->lines);
    bool is_wanted = extent->file != NO_FILE;
    for (uint32_t i = 0; !is_wanted && i < listing->lines.line_count; i++)
        is_wanted = file_of(listing, listing->lines.lines[i].source) != NO_FILE;
    if (!is_wanted)
        return true;
    if (!notes_read_graph(listing->notes, named, &listing->graph))
        return false;
    listing->notes->dialect->format->notes->find_throws(listing->notes, named, &listing->lines,
                                                        &listing->graph);
    if (!study_blocks(listing))
        return false;
    if (extent->file != NO_FILE && (named->line || listing->choice.as_listed))
        keyed_add(&mentions->of[POINT_FUNCTION],
                  (Keyed){key_of_pair(extent->file, named->line), listing->function});
    for (uint32_t i = 0; i < listing->lines.line_count; i++) {
        const BlockLine *at = &listing->lines.lines[i];
        const uint32_t file = file_of(listing, at->source);
        if (file == NO_FILE)
            continue;
        if (!named->last_line && file == extent->file)
            extent->last_line = MAX(extent->last_line, at->line);
        const PointChoice *choice = &listing->choice;
        if (choice->last_line && (at->line < choice->first_line || at->line > choice->last_line))
            continue;
        const uint64_t key = key_of_pair(file, at->line);
        const uint32_t flags =
            (at->touches ? MENTION_TOUCHES : 0U) | (at->owns ? MENTION_OWNS : 0U);
        keyed_add(&mentions->of[POINT_LINE],
                  (Keyed){key, listing->function, at->block << MENTION_BITS | flags});
        const BlockFacts *block = facts_of(listing, at->block);
        if (!at->decides || choice->last_line)
            continue;
        if (block->ways_out > 1)
            list_branches(listing, at, key);
        if (block->decision != NO_DECISION)
            list_conditions(listing, block->decision, key);
    }
    g_clear_pointer(&listing->ordinary_lines, g_hash_table_unref);
    return true;
}

const NotesFunction *mentions_list(Mentions *mentions, const Notes *notes, PointChoice choice)
{
    *mentions = (Mentions){.extents = g_new0(FunctionExtent, notes->functions->len)};
    Listing listing = {notes, choice, mentions,
                       .blocks = g_array_new(FALSE, FALSE, sizeof(BlockFacts))};
    const NotesFunction *damaged = NULL;
    for (; !damaged && listing.function < notes->functions->len; listing.function++) {
        const NotesFunction *named =
            &g_array_index(notes->functions, NotesFunction, listing.function);
        if (!named->artificial && !list_function(&listing, named))
            damaged = named;
    }
    for (PointKind kind = 0; kind < POINT_KINDS; kind++)
        keyed_sort(mentions->of[kind].items, mentions->of[kind].count);
    g_array_unref(listing.blocks);
    block_lines_clear(&listing.lines);
    g_free(listing.graph.arcs);
    return damaged;
}

void mentions_clear(Mentions *mentions)
{
    for (PointKind kind = 0; kind < POINT_KINDS; kind++)
        g_clear_pointer(&mentions->of[kind].items, g_free);
    g_clear_pointer(&mentions->extents, g_free);
}
