// The coverage of one source file, whatever format its counts came from. It is a list of *points*:
// the things that can run, each with a count.
#pragma once

#include "merge/base/wire.h"

typedef enum {
    POINT_FUNCTION,  // Its count is that of its calls.
    POINT_LINE,      // a line that has code
    POINT_BRANCH,    // one way out of a decision
    POINT_CONDITION, // one outcome of one term of a decision; only zero and not zero differ
    POINT_KINDS,
} PointKind;

// How a line compares with a baseline.
typedef enum { LINE_AS_BEFORE, LINE_GAINED, LINE_LOST, LINE_NEW } LineChange;

#define NO_FUNCTION UINT32_MAX
#define ORDINALS (1U << 28)

// Points are most of a report's memory, so they have no padding.
typedef struct __attribute__((packed, aligned(4))) {
    uint64_t count;
    uint32_t line;
    // These two tell apart the branches, or conditions, of one line. `function` is an index into
    // CoveredFile.functions, or NO_FUNCTION for code that was inlined elsewhere. An even `ordinal`
    // of a condition is a term being true, and the next is that term being false.
    uint32_t function;
    uint32_t ordinal : 28;
    bool for_exception : 1, falls_through : 1; // of a branch
    LineChange change : 2;
} Point;

typedef struct {
    char *symbol; // of the first instance, in the order of strcmp
    uint32_t last_line;
    uint32_t instances; // the symbols that count as this function, such as those of a template
} CoveredFunction;

// What one label ran of a file. Read it with hits_next.
typedef struct {
    uint32_t label;
    uint32_t size;
    uint8_t *hits;
} LabelRun;

typedef struct {
    Point *points;                   // by kind, and then by line; never NULL
    uint32_t first[POINT_KINDS + 1]; // where each kind starts, and where the last ends
    CoveredFunction *functions;      // one for each point of that kind, which comes first
    LabelRun *runs;                  // by label, for those that ran anything here
    uint32_t run_count;
} CoveredFile;

void covered_file_clear(CoveredFile *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CoveredFile, covered_file_clear)

// The name that all instances of a function share. The caller frees it.
typedef char *InstanceNamer(const char *symbol);

// Adds up what several objects have of one source, and empties them. The result does not depend on
// their order. With `shared_name`, instances count as one function, and inlined branches as those
// of the function itself.
CoveredFile covered_file_merge(CoveredFile *pieces, uint32_t count, InstanceNamer *shared_name);

// Drops the points whose flag is not set.
void covered_file_keep(CoveredFile *file, const bool *kept);

// NOLINTBEGIN(bugprone-macro-parentheses)
#define FOR_EACH_POINT(point, file, kind)                     \
    for (Point *point = (file)->points + (file)->first[kind]; \
         point < (file)->points + (file)->first[(kind) + 1]; point++)
// NOLINTEND(bugprone-macro-parentheses)

// Indices into CoveredFile.points.
typedef struct {
    uint32_t first, end;
} PointRange;

PointRange covered_file_on_line(const CoveredFile *file, PointKind kind, uint32_t line);

typedef struct {
    uint64_t hit, found;
} Share;

typedef struct {
    Share of[POINT_KINDS];
} Shares;

Shares covered_file_shares(const CoveredFile *file);
Share covered_file_share_in(const CoveredFile *file, PointRange range);
void shares_add(Shares *sum, const Shares *added);

// The points that a label ran, in rising order, each with that label's own count.
typedef struct {
    Wire in;
    uint32_t point;
    uint64_t count;
} Hits;

static inline Hits hits_of(const LabelRun *run)
{
    return (Hits){wire_open((Span){run->hits, run->size})};
}

static inline bool hits_next(Hits *hits)
{
    if (!wire_left(&hits->in))
        return false;
    hits->point += (uint32_t)wire_get(&hits->in);
    hits->count = wire_get(&hits->in);
    return true;
}

// Makes the hits of one run after another. Start from {0}, and free `bytes`.
typedef struct {
    uint8_t *bytes;
    size_t size, room;
    uint32_t point;
} HitWriter;

// Points must rise.
static inline void hits_put(HitWriter *writer, uint32_t point, uint64_t count)
{
    if (writer->size + (size_t)2 * WIRE_NUMBER_MAX > writer->room) {
        writer->room = 2 * (writer->size + (size_t)2 * WIRE_NUMBER_MAX);
        writer->bytes = g_realloc(writer->bytes, writer->room);
    }
    uint8_t *at = wire_encode(writer->bytes + writer->size, point - writer->point);
    writer->size = (size_t)(wire_encode(at, count) - writer->bytes);
    writer->point = point;
}

// Appends the hits so far as a run, unless there are none.
void covered_file_add_run(CoveredFile *file, uint32_t label, HitWriter *writer);
