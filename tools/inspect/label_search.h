// Finds the labels that ran a function, a source file or one line of it.
#pragma once

#include "tools/profile/reading.h"

// Either `function` or `file` is set, or both for the functions of that name in that file.
typedef struct {
    const char *function; // see SymbolPattern
    const char *file;     // a path, or its last components
    uint32_t line;        // or ANY_LINE
} CodeQuery;

// Sets `answer` to {"functions": names that matched, "labels": [{"label", "count", "functions"}],
// "edited_sources": those of the objects that matched}, largest count first. Says so and returns
// -errno if the profile has no such code.
int label_search(const Profile *profile, const NotesIndex *notes, CodeQuery query, json_t **answer);
