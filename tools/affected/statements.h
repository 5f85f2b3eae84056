// Compares two versions of a function, and finds lines of the compiled one that a run must count
// before it can behave otherwise. That is not always the changed line: it may have no code, be new,
// or be a label that other runs will now jump to.
#pragma once

#include "tools/affected/definitions.h"

// Flags for the lines of a function's text, in one compiled copy. Index 0 is the line `first`.
typedef struct {
    uint32_t first, count;
    bool *has_code, *picked, *may_call;
} FunctionLines;

// False if no lines will do, so that every call of the function counts.
bool statements_pick_lines(const ChangedDefinition *function, SourceKind kind,
                           FunctionLines *lines);

// Sets `may_call` where a run could leave the function without returning.
void statements_find_calls(const Definition *function, SourceKind kind, FunctionLines *lines);
