// Notes + tally -> coverage, for one object. It finds the points of the object's sources once, with
// the parts of the flow graphs that give their counts, and then counts any number of tallies. The
// counts are those of the compiler's own tool, except that none is negative.
#pragma once

#include "merge/counts/tally.h"
#include "merge/coverage/covered_file.h"
#include "merge/formats/notes.h"

#define NO_FILE UINT32_MAX

typedef struct {
    // For each of Notes.sources, a number below `file_count`, or NO_FILE to leave it out. Two
    // spellings of one path have the same.
    const uint32_t *files;
    uint32_t file_count;
    bool with_exceptions; // Keep the branches that are there only for exceptions.
    bool as_listed; // Keep inlined copies of a branch apart, and functions that are on no line.
    uint32_t first_line, last_line; // Unless they are 0, only these lines are counted.
} PointChoice;

typedef struct ObjectPoints ObjectPoints;

// The notes must outlive it. If a function's graph is damaged, it returns NULL and sets `damaged`.
ObjectPoints *object_points_new(const Notes *notes, PointChoice choice,
                                const NotesFunction **damaged);
void object_points_free(ObjectPoints *points);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ObjectPoints, object_points_free)

// Adds a tally to the counts of the points, and to `contradictory` the NotesFunction of each
// function whose counters contradict each other. False if some counters do not fit their graph.
bool object_points_count(ObjectPoints *points, const Tally *tally, GPtrArray *contradictory);

// The sum of the counts that a tally gives to all points.
uint64_t object_points_sum(ObjectPoints *points, const Tally *tally);

// Adds a run to each file that the tally has counts in.
void object_points_count_label(ObjectPoints *points, const Tally *tally, uint32_t label);

// Takes out one file, after all counting. It is a piece for covered_file_merge.
CoveredFile object_points_take(ObjectPoints *points, uint32_t file);
