// Notes are the companion file that a compiler writes for an object. They tell which functions it
// has, their flow graphs, and which source lines each block holds.
#pragma once

#include "merge/formats/format.h"

typedef struct {
    uint64_t key;
    uint32_t line_checksum, cfg_checksum;
    const char *name, *source;
    uint32_t line, last_line; // The second is 0 unless the compiler's own tool heeds it.
    bool artificial;          // The compiler made it, and gcov leaves it out.
    Span body;                // its graph and its lines, which only the format can read
} NotesFunction;

// All strings and spans point into the file, which must outlive this.
typedef struct {
    const Dialect *dialect;
    bool swapped;
    uint32_t version, stamp;
    const char *compile_directory; // NULL if the notes do not say
    GArray *functions;             // of NotesFunction
    GPtrArray *sources;            // every file that holds code of the object, as it was spelled
    GHashTable *source_numbers;    // each of those -> its index plus one
    GHashTable *by_key;
    Span code; // all but the header, which says when and where it was compiled
} Notes;

// A format that numbers its blocks otherwise renumbers them.
enum { ENTRY_BLOCK = 0, EXIT_BLOCK = 1 };

typedef struct {
    uint32_t from, to;
    bool counted;       // It has a counter.
    bool fake;          // It stands for a call that may not return, or may return twice.
    bool falls_through; // It leads to the code that follows.
    bool throws;        // It leads from a call to the handling of an exception.
} Arc;

// Start from {0}, and free `arcs`. Reading again reuses the memory.
typedef struct {
    Arc *arcs; // in the order of the counters
    uint32_t arc_count, block_count, counter_count;
    uint32_t arc_room;
    bool branches_by_target; // The compiler's own tool lists a block's branches in that order.
} Graph;

// A block *touches* each line that it has code on. It *owns* those towards whose count the
// compiler's own tool adds it, and it *decides* on those where that tool lists its branches.
typedef struct {
    uint32_t block;  // It may lie outside the graph, if that is damaged.
    uint32_t source; // an index into Notes.sources
    uint32_t line;
    bool touches, owns, decides;
} BlockLine;

// A Boolean expression whose terms are counted. Each has two counters of KIND_CONDITIONS, with a
// bit for each term that was true, and for each that was false.
typedef struct {
    uint32_t block, terms;
} Decision;

// Start from {0}. Reading again reuses the memory.
typedef struct {
    BlockLine *lines;    // block after block
    Decision *decisions; // in the order of their counters
    uint32_t line_count, line_room, decision_count, decision_room;
} BlockLines;

void block_lines_clear(BlockLines *lines);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BlockLines, block_lines_clear)

// Gives another path for this one, or NULL. It need last only until the next call.
typedef const char *PathRenamer(const char *path, void *context);

// What a format supplies. See the functions of the same names.
struct NotesFormat {
    const char *ending;
    bool (*recognise)(Span start);
    ParseError (*parse)(Notes *notes, Span file); // The arrays exist, and are empty.
    bool (*read_graph)(const Notes *notes, const NotesFunction *function, Graph *graph);
    void (*read_lines)(const Notes *notes, const NotesFunction *function, BlockLines *lines);
    // Sets Arc.throws where the notes do not say it, and the lines give it away.
    void (*find_throws)(const Notes *notes, const NotesFunction *function, const BlockLines *lines,
                        Graph *graph);

    // The file that `notes` were parsed from, with other paths for sources and compile directory.
    GBytes *(*rename_paths)(const Notes *notes, Span file, PathRenamer *rename, void *context);

    // Whether a symbol of an object file is there only for counting.
    bool (*is_runtimes)(const char *symbol);
    // Whether the compiler has put a function together from all over its source.
    bool (*is_made_up)(const char *function);
    // The function whose counters this symbol describes, or NULL. Some compilers have no such
    // symbols. The content of one is a pointer, and then the key and the two checksums.
    const char *(*counted_function)(const char *symbol);
    // What the compiler makes of the functions for Layout.checksum.
    uint32_t (*layout_checksum)(const Layout *layout);
};

// Clear `notes` afterwards, whatever the result.
ParseError notes_parse(Notes *notes, Span file);
void notes_clear(Notes *notes);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Notes, notes_clear)

// The notes of this function, checksums included, or NULL.
const NotesFunction *notes_find(const Notes *notes, const Function *function);

// Whether every function of the layout is in the notes.
bool notes_describe(const Notes *notes, const Layout *layout);

// Whether they are the notes of these counts, and have no further function.
bool notes_prove_whole(const Notes *notes, const Counts *counts);

// False if the notes hold no graph for the function.
bool notes_read_graph(const Notes *notes, const NotesFunction *function, Graph *graph);

void notes_read_lines(const Notes *notes, const NotesFunction *function, BlockLines *lines);

// The index of a path in `notes->sources`, or UINT32_MAX.
static inline uint32_t notes_source_index(const Notes *notes, const char *source)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(notes->source_numbers, source)) - 1;
}

// Visits the function's lines in one source.
typedef enum { BLOCK_TOUCHES_LINE, BLOCK_OWNS_LINE } LineRelation;
typedef void LineVisitor(uint32_t block, LineRelation relation, uint32_t line, void *context);
void notes_each_line(const Notes *notes, const NotesFunction *function, const char *source,
                     LineVisitor *visit, void *context);
