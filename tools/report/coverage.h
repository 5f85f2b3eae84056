// The coverage of a whole profile, source by source: what every kind of report is written from.
#pragma once

#include "merge/base/path_map.h"
#include "merge/coverage/covered_file.h"
#include "tools/patch/patch.h"
#include "tools/profile/reading.h"

typedef enum {
    SOURCE_AS_COMPILED, // as far as anything tells
    SOURCE_NEWER,       // Only its date speaks against it.
    SOURCE_CHANGED,
    SOURCE_UNREADABLE,
} SourceState;

typedef struct {
    char *path;       // absolute
    const char *name; // from the root, or `path` if it lies elsewhere
    SourceState state;
    int error;                // why it is unreadable
    uint32_t unclosed_marker; // the line of a START that has no STOP, or 0
    GBytes *earlier_text;     // only in a baseline: what was compiled, if the file is different now
    CoveredFile covered;
    Shares shares;

    // Against the baseline. These are of the whole file, even where a patch limits `covered`.
    GArray *gained, *lost; // of uint32_t, rising; NULL if there are none
} Source;

typedef struct {
    char *root;
    GPtrArray *sources; // of Source, by name
    Shares shares;
    GPtrArray *labels; // the names that LabelRun.label numbers, sorted; empty unless `by_label`

    bool has_mappings; // Some sources are known from the programs that were found.
    bool is_sampled;   // The points are as in timed_sources.h.
    double seconds;    // all that were sampled

    bool is_of_patch;             // Only the lines that a patch adds or changes are left.
    bool has_baseline;            // The lines have their `change`.
    Shares baseline_shares;       // of all of the baseline
    Share whole_lines, new_lines; // against it, whatever the patch

    // Why the figures may be too low. Each is a sorted list of names.
    GPtrArray *stale_labels, *objects_without_notes, *outdated_objects, *unmapped_programs;
    // Functions whose counters contradict each other.
    GPtrArray *contradictions;
    json_t *doubts;        // all of that and more, as lists of names; see doubts.h
    uint32_t outside_root; // sources that were left out, those of the system aside
} Coverage;

// Any pointer may be NULL.
typedef struct {
    const NotesIndex *notes;
    const GPtrArray *binaries; // paths
    const PathMap *map;
    const char *root;
    const Patch *patch; // for a baseline, whose sources may be its old side
    const GPtrArray *labels, *include, *exclude; // globs
    bool by_label;                               // Fill CoveredFile.runs.
    bool with_exceptions;
    bool takes_samples; // Samples are no coverage, so only the heat view shows them.
    bool is_baseline;   // Its sources may lie outside the root, and may have changed since.
    bool unfiltered;    // Leave out nothing, and keep the instances of a template apart.
} CoverageOptions;

// Returns 0, or says why not and returns -errno.
int coverage_load(const Profile *profile, const CoverageOptions *options, Coverage **coverage);
void coverage_free(Coverage *coverage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Coverage, coverage_free)

// Sets all `shares` anew, and drops the sources that have no points left.
void coverage_sum_up(Coverage *coverage);

// The source with this name, or NULL.
Source *coverage_find(const Coverage *coverage, const char *name);

// Whether the options' globs let a source into the report.
bool coverage_options_admit(const CoverageOptions *options, const char *path, const char *name);

// Its earlier text, or else the file as it is now. Returns 0 or -errno, and says nothing.
int source_read(const Source *source, GBytes **text);

// As people write it. `index` is into `covered.functions`. The caller frees it.
char *source_function_name(const Source *source, uint32_t index);
