// How often a source line ran, as gcov counts it: the times control entered the line's blocks from
// elsewhere, plus the turns of loops that lie wholly on it.
#pragma once

#include "merge/coverage/flow.h"

// The count of a line in a solved graph, from the blocks that own it. If none does in any function,
// it is the sum of those that touch it. A block may be listed twice.
uint64_t line_count_of_owners(const Flow *flow, const uint32_t *blocks, uint32_t count);
uint64_t line_count_of_touching(const Flow *flow, const uint32_t *blocks, uint32_t count);

// The blocks of one function that have code on one line. A block may be listed twice.
typedef struct {
    GArray *touching; // of uint32_t
    GArray *owned;    // those that gcov attributes to the line
    bool own_file;    // The line is in the file that defines the function.
} LineBlocks;

enum { ANY_LINE = 0 };

// `source` is one of `notes->sources`. NULL if the function has no code there.
LineBlocks *line_blocks_find(const Notes *notes, const NotesFunction *function, const char *source,
                             uint32_t line);
void line_blocks_free(LineBlocks *blocks);

bool line_blocks_ran(const LineBlocks *blocks, const Flow *flow);

// Whether gcov counts the line for this function apart from others with code on it. It does for
// functions that start on the same line, such as the instances of a template.
bool line_is_counted_apart(const Notes *notes, const NotesFunction *function,
                           const LineBlocks *blocks, uint32_t line);

// Start from {0}, and add each function that has code on the line.
typedef struct {
    uint64_t apart, entered, touched;
    bool has_owner;
} LineCount;

// `flow` is solved, or NULL if the function never ran.
void line_count_add(LineCount *count, const LineBlocks *blocks, const Flow *flow, bool apart);
uint64_t line_count_total(const LineCount *count);
