// Everything that the notes of an object say about source lines, sorted by file and line.
#pragma once

#include "merge/base/keyed.h"
#include "merge/coverage/object_points.h"

// The key of a mention is its file and line, and the owner an index into Notes.functions. The value
// is a number, shifted left by MENTION_BITS, and these flags:
//
//     kind        number                       flags
//     function    0
//     line        a block                      MENTION_TOUCHES, MENTION_OWNS
//     branch      an arc                       MENTION_FOR_EXCEPTION, MENTION_FALLS_THROUGH
//     condition   a bit of all its counters
enum { MENTION_TOUCHES = 1, MENTION_OWNS = 2, MENTION_BITS = 2 };
enum { MENTION_FOR_EXCEPTION = 1, MENTION_FALLS_THROUGH = 2 };
enum { TERMS_MAX = 64 }; // of one decision

typedef struct {
    uint32_t file, last_line;
} FunctionExtent;

typedef struct {
    KeyedList of[POINT_KINDS]; // Those of one line are in the order of their functions.
    FunctionExtent *extents;   // for each function
} Mentions;

// Returns NULL, or a function whose graph is damaged. Clear `mentions` either way.
const NotesFunction *mentions_list(Mentions *mentions, const Notes *notes, PointChoice choice);
void mentions_clear(Mentions *mentions);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Mentions, mentions_clear)
