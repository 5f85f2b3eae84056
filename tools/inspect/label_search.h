// Finds the labels that ran a function, a source file or some lines of it.
#pragma once

#include "tools/inspect/code_search.h"

// `queries` are CodeQuery. Sets `answer` to {"functions": names that matched, "labels": [{"label",
// "count", "functions"}], "edited_sources": those of the objects that matched}, largest count
// first. Counts add up over lines and queries. It adds the labels' exact names to `names`, in the
// same order. Says so and returns -errno if the profile has no code for some query. If a query
// by file meets modules whose programs it lacks, the answer also has "unmapped_programs". It has
// "calls_unknown" if the largest counter of some function stands for its calls.
int label_search(const Profile *profile, const NotesIndex *notes, const GPtrArray *binaries,
                 const GArray *queries, json_t **answer, GPtrArray *names);
