// Which builds of an object may be added, and which one is shown. Views of a store and `merge` both
// decide by these rules.
#pragma once

#include "merge/coverage/code.h"
#include "merge/model/notes_id.h"
#include "merge/model/settings.h"

// What is known of one compilation.
typedef struct {
    const Layout *layout;
    uint32_t stamp;
    const NotesId *notes;
    const Code *code; // may be NULL
} Compilation;

bool builds_may_add(Rebuild rebuild, Compilation a, Compilation b);

// Whether counts may pass from one compilation to another that has the same layout.
bool rebuild_keeps_counts(Rebuild rebuild, Compilation a, Compilation b);

// What the sources tell, where there is no object file to ask.
bool sources_are_same(const NotesId *a, const NotesId *b);

typedef struct {
    int64_t first_dump, last_dump;
    uint64_t arcs; // It matters only to BUILD_BUSIEST.
} BuildActivity;

// Positive if `a` is shown rather than `b`, negative for the reverse, and 0 for a tie.
int builds_compare(BuildChoice how, BuildActivity a, BuildActivity b);
