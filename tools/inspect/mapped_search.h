// What `which` asks of one source whose coverage came from a mapping.
#pragma once

#include "merge/coverage/covered_file.h"
#include "tools/profile/symbols.h"

typedef struct {
    const CoveredFile *file;
    PointRange lines;   // for a query by line; otherwise empty
    bool *functions;    // for each of the file's, whether it is asked for or holds such a line
    bool is_whole_file; // Then any code counts, since a header may have only macros.
} MappedMatch;

// NULL if there is no such code. `pattern` may be NULL, and both lines ANY_LINE.
MappedMatch *mapped_match_find(const CoveredFile *file, const SymbolPattern *pattern, uint32_t line,
                               uint32_t last_line);
void mapped_match_free(MappedMatch *match);

typedef struct {
    uint64_t count; // of the lines, or else of the functions' calls
    uint64_t functions;
    bool ran;
} MappedCount;

MappedCount mapped_match_count(const MappedMatch *match, const LabelRun *run);
