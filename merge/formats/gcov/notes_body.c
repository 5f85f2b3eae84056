// Reads the graph and the lines of one function from its notes.
#include "merge/formats/gcov/gcov.h"
#include "merge/formats/gcov/notes_reader.h"

enum { ARC_ON_TREE = 1, ARC_FAKE = 2, WORD = 4 };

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
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t to = notes_read_word(record);
        const uint32_t flags = notes_read_word(record);
        if (from >= graph->block_count || to >= graph->block_count)
            return false;
        graph->arcs[graph->arc_count++] = (Arc){from, to, !(flags & ARC_ON_TREE), flags & ARC_FAKE};
        graph->counter_count += !(flags & ARC_ON_TREE);
    }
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
    return graph->block_count > 0;
}

typedef struct {
    const char *wanted, *current; // sources
    LineVisitor *visit;
    void *context;
    bool by_clang, by_old_gcc, exit_last;
    uint32_t last_block;
} LineWalk;

// A block lists its lines in stretches, one for each file in turn. Clang's gcov attributes it to
// all of them; GCC's only to the highest of each stretch, and not at all if it is the last block.
// Before GCC 8 no block owns a line, since gcov just adds up all that touch it.
static void read_block_lines(LineWalk *walk, NotesReader *record)
{
    const uint32_t listed = notes_read_word(record);
    const uint32_t block = walk->exit_last ? swap_exit(listed, walk->last_block) : listed;
    uint32_t line;
    for (bool more = notes_read_line(record, &walk->current, &line); more;) {
        const char *stretch = walk->current;
        const bool wanted = g_str_equal(stretch, walk->wanted);
        uint32_t highest = 0;
        for (; more && walk->current == stretch;
             more = notes_read_line(record, &walk->current, &line)) {
            highest = MAX(highest, line);
            if (wanted)
                walk->visit(block, BLOCK_TOUCHES_LINE, line, walk->context);
            if (wanted && walk->by_clang)
                walk->visit(block, BLOCK_OWNS_LINE, line, walk->context);
        }
        if (wanted && !walk->by_clang && !walk->by_old_gcc && block != ENTRY_BLOCK &&
            block != walk->last_block)
            walk->visit(block, BLOCK_OWNS_LINE, highest, walk->context);
    }
}

void gcov_each_line(const Notes *notes, const NotesFunction *function, const char *source,
                    LineVisitor *visit, void *context)
{
    const bool by_clang = gcov_dialect(notes->dialect)->clang;
    const bool old = gcov_release(notes->version) < RELEASE_WITH_LAST_LINE;
    LineWalk walk = {source, function->source, visit, context, by_clang, old && !by_clang};
    NotesReader reader = notes_reader(notes, function->body);
    NotesReader record;
    for (uint32_t tag; notes_read_record(&reader, &tag, &record);) {
        walk.exit_last |= old && shows_exit_last(tag, record);
        if (tag == TAG_BLOCKS)
            walk.last_block = (uint32_t)count_blocks(&record) - 1;
        else if (tag == TAG_LINES)
            read_block_lines(&walk, &record);
    }
}
