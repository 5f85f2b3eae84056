// Reads the graph and the lines of one function from its notes.
#include "merge/formats/gcov/gcov.h"
#include "merge/formats/gcov/notes_reader.h"

enum { ARC_ON_TREE = 1, ARC_FAKE = 2, ARC_FALLS_THROUGH = 4, WORD = 4 };

// From GCC 8 on the record holds their number, and otherwise a word for each.
static size_t count_blocks(NotesReader *record)
{
    const size_t words = wire_left(&record->in) / WORD;
    return words == 1 ? notes_read_word(record) : words;
}

static bool read_blocks(Graph *graph, NotesReader *record, const NotesFunction *function)
{
    const size_t count = count_blocks(record); // Each has an arc, so the body is larger.
    if (graph->block_count || count <= EXIT_BLOCK || count > function->body.size)
        return false;
    graph->block_count = (uint32_t)count;
    return true;
}

static bool read_arcs(Graph *graph, NotesReader *record)
{
    const uint32_t from = notes_read_word(record);
    const uint32_t count = (uint32_t)(wire_left(&record->in) / WORD / 2);
    if (graph->arc_count + count > graph->arc_room) {
        graph->arc_room = 2 * (graph->arc_count + count);
        graph->arcs = g_renew(Arc, graph->arcs, graph->arc_room);
    }
    bool is_call = false;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t to = notes_read_word(record);
        const uint32_t flags = notes_read_word(record);
        if (from >= graph->block_count || to >= graph->block_count)
            return false;
        graph->arcs[graph->arc_count++] = (Arc){from,
                                                to,
                                                !(flags & ARC_ON_TREE),
                                                flags & ARC_FAKE,
                                                flags & ARC_FALLS_THROUGH,
                                                !(flags & (ARC_FAKE | ARC_FALLS_THROUGH))};
        graph->counter_count += !(flags & ARC_ON_TREE);
        is_call |= (flags & ARC_FAKE) && from != ENTRY_BLOCK;
    }
    // Only a call throws: by any arc but the one on which it returns.
    for (uint32_t i = graph->arc_count - count; i < graph->arc_count; i++)
        graph->arcs[i].throws &= is_call;
    return true;
}

// Before GCC 4.8 the exit was the last block. clang 10 follows that whatever version it claims, so
// only an arc out of EXIT_BLOCK shows it. The two blocks then swap their numbers.
static bool shows_exit_last(uint32_t tag, NotesReader record)
{
    return tag == TAG_ARCS && wire_left(&record.in) > WORD &&
           notes_read_word(&record) == EXIT_BLOCK;
}

static uint32_t swap_exit(uint32_t block, uint32_t last)
{
    return block == last ? EXIT_BLOCK : block == EXIT_BLOCK ? last : block;
}

bool gcov_read_graph(const Notes *notes, const NotesFunction *function, Graph *graph)
{
    NotesReader reader = notes_reader(notes, function->body);
    NotesReader record;
    const bool old = gcov_release(notes->version) < RELEASE_WITH_LAST_LINE;
    bool exit_last = false;
    for (uint32_t tag; notes_read_record(&reader, &tag, &record) && tag != TAG_LINES;) {
        exit_last |= old && shows_exit_last(tag, record);
        if (tag == TAG_BLOCKS && !read_blocks(graph, &record, function))
            return false;
        if (tag == TAG_ARCS && !read_arcs(graph, &record))
            return false;
    }
    for (uint32_t i = 0; exit_last && i < graph->arc_count; i++) {
        graph->arcs[i].from = swap_exit(graph->arcs[i].from, graph->block_count - 1);
        graph->arcs[i].to = swap_exit(graph->arcs[i].to, graph->block_count - 1);
    }
    graph->branches_by_target = !gcov_dialect(notes->dialect)->clang;
    return graph->block_count > 0;
}

typedef struct {
    const Notes *notes;
    BlockLines *out;
    const char *source;
    uint32_t source_index;
    bool by_clang, by_old_gcc, exit_last;
    uint32_t last_block;
    size_t spare_lines; // It bounds what damaged notes can make up.
} LineWalk;

static void turn_to_source(LineWalk *walk, const char *source)
{
    if (!g_str_equal(source, walk->source))
        walk->source_index = notes_source_index(walk->notes, source);
    walk->source = source;
}

// A block lists its lines in stretches, one for each file in turn. GCC's gcov attributes it to the
// highest line of each. For a stretch without lines, it takes the line of the one before again.
static void own_stretch(BlockLines *out, uint32_t block_start, uint32_t start, uint32_t *owned)
{
    if (start == out->line_count && start > block_start) {
        out->lines[out->line_count] = out->lines[*owned];
        out->lines[out->line_count++].touches = false;
    } else if (start < out->line_count) {
        *owned = start;
        for (uint32_t i = start + 1; i < out->line_count; i++)
            *owned = out->lines[i].line > out->lines[*owned].line ? i : *owned;
        out->lines[*owned].owns = out->lines[*owned].decides = true;
    }
}

static void make_room(BlockLines *out, size_t more)
{
    if (out->line_count + more > out->line_room) {
        out->line_room = (uint32_t)(2 * (out->line_count + more));
        out->lines = g_renew(BlockLine, out->lines, out->line_room);
    }
}

// Before GCC 8, gcov lists the branches of a block that has no line at the last line before it.
static void add_blocks_without_lines(LineWalk *walk, uint32_t end)
{
    BlockLines *out = walk->out;
    if (!walk->by_old_gcc || walk->exit_last || out->line_count == 0)
        return;
    const BlockLine last = out->lines[out->line_count - 1];
    for (uint32_t block = last.block + 1;
         block < MIN(end, walk->last_block) && walk->spare_lines > 0;
         block++, walk->spare_lines--) {
        make_room(out, 1);
        out->lines[out->line_count++] = (BlockLine){block, last.source, last.line, .decides = true};
    }
}

// Clang's gcov attributes a block to all its lines. GCC's leaves out the last block, and before GCC
// 8 it just adds up all that touch a line. Clang's and that one list branches at the last line.
static void read_block_lines(LineWalk *walk, NotesReader *record)
{
    BlockLines *out = walk->out;
    const uint32_t listed = notes_read_word(record);
    const uint32_t block = walk->exit_last ? swap_exit(listed, walk->last_block) : listed;
    const bool is_inner = block != ENTRY_BLOCK && block != walk->last_block;
    const bool by_stretch = !walk->by_clang && !walk->by_old_gcc && is_inner;
    add_blocks_without_lines(walk, block);
    make_room(out, wire_left(&record->in) / WORD + 1);
    const uint32_t first = out->line_count;
    for (uint32_t start = first, owned = first;;) {
        const uint32_t line = notes_read_word(record);
        if (line) {
            out->lines[out->line_count++] =
                (BlockLine){block, walk->source_index, line, true, walk->by_clang};
            continue;
        }
        if (by_stretch)
            own_stretch(out, first, start, &owned);
        start = out->line_count;
        const char *source = notes_read_text(record);
        if (!source)
            break;
        turn_to_source(walk, source);
    }
    for (uint32_t i = first; walk->by_clang && i < out->line_count; i++)
        out->lines[i].decides = out->lines[i].line == out->lines[out->line_count - 1].line;
    if (walk->by_old_gcc && is_inner && out->line_count > first)
        out->lines[out->line_count - 1].decides = true;
}

static void read_decisions(BlockLines *out, NotesReader *record)
{
    const uint32_t count = out->decision_count + (uint32_t)(wire_left(&record->in) / WORD / 2);
    if (count > out->decision_room) {
        out->decision_room = 2 * count;
        out->decisions = g_renew(Decision, out->decisions, out->decision_room);
    }
    for (; out->decision_count < count; out->decision_count++) {
        out->decisions[out->decision_count].block = notes_read_word(record);
        out->decisions[out->decision_count].terms = notes_read_word(record);
    }
}

void gcov_read_lines(const Notes *notes, const NotesFunction *function, BlockLines *lines)
{
    const bool by_clang = gcov_dialect(notes->dialect)->clang;
    const bool old = gcov_release(notes->version) < RELEASE_WITH_LAST_LINE;
    LineWalk walk = {notes,
                     lines,
                     function->source,
                     notes_source_index(notes, function->source),
                     by_clang,
                     old && !by_clang,
                     .spare_lines = function->body.size};
    NotesReader reader = notes_reader(notes, function->body);
    NotesReader record;
    for (uint32_t tag; notes_read_record(&reader, &tag, &record);) {
        walk.exit_last |= old && shows_exit_last(tag, record);
        if (tag == TAG_BLOCKS)
            walk.last_block = (uint32_t)count_blocks(&record) - 1;
        else if (tag == TAG_LINES)
            read_block_lines(&walk, &record);
        else if (tag == TAG_CONDITIONS)
            read_decisions(lines, &record);
    }
    add_blocks_without_lines(&walk, walk.last_block);
}
