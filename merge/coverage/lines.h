// How often a source line ran, as gcov counts it: the times control entered the line's blocks from
// elsewhere, plus the turns of loops that lie wholly on it.
#pragma once

#include "merge/coverage/flow.h"

// The count of a line in a solved graph, from the blocks that own it. If none does in any function,
// it is the sum of those that touch it. A block may be listed twice.
uint64_t line_count_of_owners(const Flow *flow, const uint32_t *blocks, uint32_t count);
uint64_t line_count_of_touching(const Flow *flow, const uint32_t *blocks, uint32_t count);

// The blocks of one function that have code on some lines. A block may be listed twice.
typedef struct {
    GArray *touching; // of uint32_t
} LineBlocks;

enum { ANY_LINE = 0 };

// `source` is one of `notes->sources`. NULL if the function has no code there.
LineBlocks *line_blocks_find(const Notes *notes, const NotesFunction *function, const char *source,
                             uint32_t first_line, uint32_t last_line);
void line_blocks_free(LineBlocks *blocks);

bool line_blocks_ran(const LineBlocks *blocks, const Flow *flow);
