// Finds where in a profile's objects a function, a source file or some lines of it are. Only the
// objects that have some need then be read label by label.
#pragma once

#include "merge/coverage/lines.h"
#include "merge/coverage/object_points.h"
#include "tools/inspect/mapped_search.h"
#include "tools/inspect/mapped_sources.h"
#include "tools/profile/symbols.h"

// Either `function` or `file` is set, or both for the functions of that name in that file.
typedef struct {
    const char *function;     // see SymbolPattern
    const char *file;         // a path, or its last components
    uint32_t line, last_line; // or both ANY_LINE
} CodeQuery;

// A query, ready to be compared with names and paths.
typedef struct {
    CodeQuery asked;
    SymbolPattern pattern;
    char *file, *absolute_file; // without "." and ".."
} Query;

Query query_prepare(CodeQuery asked);
void query_clear(Query *query);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Query, query_clear)
bool query_means_file(const Query *query, const char *file);

// These say that the profile has no such code, or two files that fit, and return -errno.
int query_refuse(const Profile *profile, CodeQuery query);
int query_refuse_ambiguous(const Query *query, const char *first, const char *second);

typedef struct {
    const NotesFunction *named; // NULL without notes
    uint32_t function;          // its index in the layout, or NOT_DUMPED
    char *file;                 // for a query by file: as exactly as the notes tell
    uint32_t query;
    LineBlocks *blocks;
    bool by_line;
    ObjectPoints *lines; // The first match of a query by line in one source counts them for all.
    MappedMatch *mapped; // for a query by file, in a source of any module
    const char *symbol, *source; // of the function, unless it is mapped
} CodeMatch;

typedef struct {
    Reading reading;
    GPtrArray *matches;
} Candidate;

typedef struct {
    const Profile *profile;
    const NotesIndex *notes;
    Query *queries;
    uint32_t query_count;
    Fit fit_needed;
    bool by_file;           // Some query is.
    Candidate **candidates; // for each entry, or NULL, and last one for all of `mapped`
    uint32_t candidate_count;
    _Atomic uint32_t damaged, without_notes;
    MappedSources mapped;
} CodeSearch;

// `queries` are CodeQuery. Says so and returns -errno if the profile has no code for some query.
// Clear `search` either way.
int code_search_run(CodeSearch *search, const Profile *profile, const NotesIndex *notes,
                    const GPtrArray *binaries, const GArray *queries);
void code_search_clear(CodeSearch *search);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CodeSearch, code_search_clear)
