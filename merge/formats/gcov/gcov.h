// The .gcda and .gcno files of GCC and clang.
#pragma once

#include "merge/formats/notes.h"

extern const Format gcov_format;

// The parts of its row, each in a file of its own.
bool gcov_recognise(Span start);
bool gcov_is_complete(Span image, size_t *cursor);
bool gcov_parse_description(Counts *counts, Span description);
ParseError gcov_parse(Counts *counts, Span image);
GBytes *gcov_write(const Tally *tally, uint32_t stamp);

bool gcov_is_spelled_out(Span text);
bool gcov_is_stream(Span start);
ParseError gcov_split_stream(Span stream, StreamVisitor *visit, void *context);

// For the counts of an image that has no summary, and ends after a record. It leaves
// `lacks_end_mark` set if only the notes can tell whether they are whole.
ParseError gcov_judge_unmarked(Counts *counts, size_t size);

bool gcov_notes_recognise(Span start);
ParseError gcov_notes_parse(Notes *notes, Span file);
GBytes *gcov_rename_paths(const Notes *notes, Span file, PathRenamer *rename, void *context);
bool gcov_read_graph(const Notes *notes, const NotesFunction *function, Graph *graph);
void gcov_read_lines(const Notes *notes, const NotesFunction *function, BlockLines *lines);
void gcov_find_throws(const Notes *notes, const NotesFunction *function, const BlockLines *lines,
                      Graph *graph);

bool gcov_symbol_is_runtimes(const char *name);
bool gcov_function_is_made_up(const char *name);
const char *gcov_counted_function(const char *symbol);
uint32_t gcov_layout_checksum(const Layout *layout);
