// Reads the graph and the lines of one function from its notes.
#include "merge/formats/gcov/gcov.h"
#include "merge/formats/gcov/notes_reader.h"

enum { ARC_ON_TREE = 1, ARC_FAKE = 2, WORD = 4 };

static bool read_blocks(Graph *graph, NotesReader *record, const NotesFunction *function)
{
    // Clang writes a word for each block, GCC their number. Either way each has an arc.
    const size_t words = wire_left(&record->in) / WORD;
    const size_t count = words == 1 ? notes_read_word(record) : words;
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

bool gcov_read_graph(const Notes *notes, const NotesFunction *function, Graph *graph)
{
    NotesReader reader = notes_reader(notes, function->body);
    NotesReader record;
    for (uint32_t tag; notes_read_record(&reader, &tag, &record) && tag != TAG_LINES;) {
        if (tag == TAG_BLOCKS && !read_blocks(graph, &record, function))
            return false;
        if (tag == TAG_ARCS && !read_arcs(graph, &record))
            return false;
    }
    return graph->block_count > 0;
}

typedef struct {
    const char *wanted, *current; // sources
    LineVisitor *visit;
    void *context;
    bool by_clang;
    uint32_t last_block;
} LineWalk;

// A block lists its lines in stretches, one for each file in turn. Clang's gcov attributes it to
// all of them; GCC's only to the highest of each stretch, and not at all if it is the last block.
static void read_block_lines(LineWalk *walk, NotesReader *record)
{
    const uint32_t block = notes_read_word(record);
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
        if (wanted && !walk->by_clang && block != ENTRY_BLOCK && block != walk->last_block)
            walk->visit(block, BLOCK_OWNS_LINE, highest, walk->context);
    }
}

void gcov_each_line(const Notes *notes, const NotesFunction *function, const char *source,
                    LineVisitor *visit, void *context)
{
    LineWalk walk = {source, function->source, visit, context, gcov_dialect(notes->dialect)->clang};
    NotesReader reader = notes_reader(notes, function->body);
    NotesReader record;
    for (uint32_t tag; notes_read_record(&reader, &tag, &record);) {
        if (tag == TAG_BLOCKS)
            walk.last_block = notes_read_word(&record) - 1;
        else if (tag == TAG_LINES)
            read_block_lines(&walk, &record);
    }
}
