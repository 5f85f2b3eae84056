// Mappings + tallies of modules -> coverage. A line's count is no sum, so unlike object_points.h it
// takes all programs at once: counters are added first, and then turned into the counts of points.
#pragma once

#include "merge/counts/tally.h"
#include "merge/coverage/covered_file.h"
#include "merge/formats/mapping.h"

typedef struct MappedPoints MappedPoints;

typedef bool SourceFilter(const char *path, const void *context);

// The mappings must outlive it. A function that several have counts once. `is_wanted` may be NULL.
MappedPoints *mapped_points_new(const GPtrArray *mappings, SourceFilter *is_wanted,
                                const void *context);
void mapped_points_free(MappedPoints *points);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MappedPoints, mapped_points_free)

// Call the second for each number below the first, before any counting. Several threads may.
uint32_t mapped_points_source_count(const MappedPoints *points);
void mapped_points_plan(MappedPoints *points, uint32_t source);

// Where the counters of a module go: to the functions of that name and hash in those mappings whose
// flag is set, or in all if `own` is NULL. The caller frees the items.
KeyedList mapped_points_link(const MappedPoints *points, const Layout *layout,
                             const KeyedList *keys, const bool *own);

// Appends a module's counters to `counters`, which may so gather those of several.
void mapped_counters_add(GByteArray *counters, const KeyedList *links, const Tally *tally);

// The first sets the counts of the points. The second adds runs, and takes labels in rising order.
void mapped_points_count(MappedPoints *points, Span counters);
void mapped_points_count_label(MappedPoints *points, Span counters, uint32_t label);

typedef struct {
    char *path;
    uint32_t mapping;    // the first that has it
    CoveredFile covered; // a piece for covered_file_merge
} MappedSource;

// Takes out all sources that have points, after all counting.
GArray *mapped_points_take(MappedPoints *points);
