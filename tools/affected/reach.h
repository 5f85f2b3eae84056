// How far a change reaches, and why.
#pragma once

#include "merge/base/base.h"

// Narrowest first.
typedef enum { REACH_NONE, REACH_LINE, REACH_FUNCTION, REACH_FILE, REACH_ALL } ReachKind;

typedef struct {
    ReachKind kind;
    uint32_t line;      // of the text that was compiled, or 0
    const char *reason; // a clause
} Reach;

// Keeps the widest, and of those the first in the file.
static inline void reach_widen(Reach *reach, ReachKind kind, uint32_t line, const char *reason)
{
    if (kind > reach->kind || (kind == reach->kind && line < reach->line))
        *reach = (Reach){kind, line, reason};
}
