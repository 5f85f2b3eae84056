#include "merge/coverage/object_points.h"

#include "merge/coverage/lines.h"
#include "merge/coverage/mentions.h"
#include "merge/coverage/point_sums.h"

#define NO_TERM UINT32_MAX

typedef enum { TERM_CALLS, TERM_OWNERS, TERM_TOUCHING, TERM_ARC, TERM_BIT } TermKind;

// What one function adds to the count of one point.
typedef struct {
    uint32_t point; // among those of all files
    uint32_t next;  // of the same function
    uint32_t first; // an index into `blocks`, an arc or a bit
    uint32_t count : 29;
    TermKind kind : 3;
} Term;

typedef struct {
    uint32_t first_term;
    uint32_t point;   // in its own file, or NO_FUNCTION
    bool shares_line; // Another function starts on the same line.
} FunctionFacts;

struct ObjectPoints {
    const Notes *notes;
    uint32_t file_count;
    CoveredFile *files;
    uint32_t *starts; // the number of each file's first point among those of all files
    FunctionFacts *functions;
    Term *terms;
    uint32_t *blocks;
    uint32_t term_count, block_count;

    Flow flow;
    PointSums sums;
    HitWriter writer;
};

typedef struct {
    ObjectPoints *points;
    const Mentions *mentions;
    const PointChoice *choice;
    uint32_t file;
    uint32_t count; // of its points so far
} Planning;

static const NotesFunction *named_at(const ObjectPoints *points, uint32_t function)
{
    return &g_array_index(points->notes->functions, NotesFunction, function);
}

static Point *add_point(Planning *planning, Keyed mention)
{
    Point *point = &planning->points->files[planning->file].points[planning->count++];
    *point = (Point){.line = (uint32_t)mention.key, .function = NO_FUNCTION};
    return point;
}

// It is a term of the last point.
static void add_term(Planning *planning, uint32_t function, Term term)
{
    ObjectPoints *points = planning->points;
    term.point = points->starts[planning->file] + planning->count - 1;
    term.next = points->functions[function].first_term;
    points->functions[function].first_term = points->term_count;
    points->terms[points->term_count++] = term;
}

// Whether the line lies in the text of the function, and is not just inlined there.
static bool is_at_home(const Planning *planning, Keyed mention)
{
    const FunctionExtent *extent = &planning->mentions->extents[mention.owner];
    const uint32_t line = (uint32_t)mention.key;
    return extent->file == planning->file && line <= extent->last_line &&
           line >= named_at(planning->points, mention.owner)->line;
}

// Each of these takes the mentions of one line.
static void plan_functions(Planning *planning, const Keyed *mentions, uint32_t count)
{
    ObjectPoints *points = planning->points;
    for (const Keyed *mention = mentions; mention < mentions + count; mention++) {
        const NotesFunction *named = named_at(points, mention->owner);
        points->functions[mention->owner].point = planning->count;
        points->functions[mention->owner].shares_line = count > 1 && named->last_line;
        points->files[planning->file].functions[planning->count] = (CoveredFunction){
            g_strdup(named->name), planning->mentions->extents[mention->owner].last_line, 1};
        add_point(planning, *mention);
        if (!planning->choice->last_line)
            add_term(planning, mention->owner, (Term){.kind = TERM_CALLS});
    }
}

// gcov counts the lines of functions that start on one line, such as the instances of a template,
// for each by itself.
static bool is_counted_apart(const Planning *planning, Keyed mention)
{
    return planning->points->functions[mention.owner].shares_line && is_at_home(planning, mention);
}

static uint32_t function_end(const Keyed *mentions, uint32_t count, uint32_t first)
{
    uint32_t end = first + 1;
    while (end < count && mentions[end].owner == mentions[first].owner)
        end++;
    return end;
}

static void plan_line(Planning *planning, const Keyed *mentions, uint32_t count)
{
    ObjectPoints *points = planning->points;
    add_point(planning, *mentions);
    bool has_owner = false;
    for (uint32_t i = 0; i < count && !has_owner; i++)
        has_owner = (mentions[i].value & MENTION_OWNS) && !is_counted_apart(planning, mentions[i]);
    for (uint32_t first = 0, end; first < count; first = end) {
        end = function_end(mentions, count, first);
        bool by_owners = has_owner && !is_counted_apart(planning, mentions[first]);
        for (uint32_t i = first; i < end; i++)
            by_owners |= (mentions[i].value & MENTION_OWNS) != 0;
        const uint32_t start = points->block_count;
        for (uint32_t i = first; i < end; i++)
            if (mentions[i].value & (by_owners ? MENTION_OWNS : MENTION_TOUCHES))
                points->blocks[points->block_count++] = mentions[i].value >> MENTION_BITS;
        add_term(planning, mentions[first].owner,
                 (Term){.first = start,
                        .count = (points->block_count - start) % (1U << 29),
                        .kind = by_owners ? TERM_OWNERS : TERM_TOUCHING});
    }
}

static void plan_outcomes(Planning *planning, const Keyed *mentions, uint32_t count, TermKind kind)
{
    uint32_t inlined = 0;
    for (uint32_t first = 0, end; first < count; first = end) {
        end = function_end(mentions, count, first);
        const uint32_t function = is_at_home(planning, mentions[first])
                                      ? planning->points->functions[mentions[first].owner].point
                                      : NO_FUNCTION;
        for (uint32_t i = first; i < end; i++) {
            Point *point = add_point(planning, mentions[i]);
            point->function = function;
            const bool runs_on = function == NO_FUNCTION && planning->choice->as_listed;
            point->ordinal = (runs_on ? inlined++ : i - first) % ORDINALS;
            point->for_exception = mentions[i].value & MENTION_FOR_EXCEPTION;
            point->falls_through = mentions[i].value & MENTION_FALLS_THROUGH;
            add_term(planning, mentions[i].owner,
                     (Term){.first = mentions[i].value >> MENTION_BITS, .kind = kind});
        }
    }
}

// `next` is the first mention of each kind that is not yet planned.
static void plan_file(Planning *planning, uint32_t next[POINT_KINDS])
{
    CoveredFile *file = &planning->points->files[planning->file];
    uint32_t ends[POINT_KINDS];
    size_t most = 1;
    for (PointKind kind = 0; kind < POINT_KINDS; kind++) {
        const KeyedList *list = &planning->mentions->of[kind];
        for (ends[kind] = next[kind];
             ends[kind] < list->count && list->items[ends[kind]].key >> 32 == planning->file;)
            ends[kind]++;
        most += ends[kind] - next[kind];
    }
    file->points = g_new(Point, most);
    file->functions = g_new(CoveredFunction, ends[POINT_FUNCTION] - next[POINT_FUNCTION]);
    for (PointKind kind = 0; kind < POINT_KINDS; kind++) {
        const Keyed *items = planning->mentions->of[kind].items;
        while (next[kind] < ends[kind]) {
            const Keyed *mentions = items + next[kind];
            const uint32_t count = keyed_run_end(mentions, ends[kind] - next[kind], 0);
            if (kind == POINT_FUNCTION)
                plan_functions(planning, mentions, count);
            else if (kind == POINT_LINE)
                plan_line(planning, mentions, count);
            else
                plan_outcomes(planning, mentions, count,
                              kind == POINT_BRANCH ? TERM_ARC : TERM_BIT);
            next[kind] += count;
        }
        file->first[kind + 1] = planning->count;
    }
    file->points = g_renew(Point, file->points, planning->count + 1);
}

ObjectPoints *object_points_new(const Notes *notes, PointChoice choice,
                                const NotesFunction **damaged)
{
    g_auto(Mentions) mentions = {0};
    *damaged = mentions_list(&mentions, notes, choice);
    if (*damaged)
        return NULL;
    size_t most_terms = 0;
    for (PointKind kind = 0; kind < POINT_KINDS; kind++)
        most_terms += mentions.of[kind].count;
    ObjectPoints *points = g_new(ObjectPoints, 1);
    *points = (ObjectPoints){notes,
                             choice.file_count,
                             g_new0(CoveredFile, choice.file_count),
                             g_new0(uint32_t, choice.file_count + 1),
                             g_new(FunctionFacts, notes->functions->len),
                             g_new(Term, most_terms),
                             g_new(uint32_t, mentions.of[POINT_LINE].count + 1)};
    for (guint f = 0; f < notes->functions->len; f++)
        points->functions[f] = (FunctionFacts){NO_TERM, NO_FUNCTION};
    uint32_t next[POINT_KINDS] = {0};
    for (uint32_t file = 0; file < choice.file_count; file++) {
        Planning planning = {points, &mentions, &choice, file};
        plan_file(&planning, next);
        points->starts[file + 1] = points->starts[file] + planning.count;
    }
    return points;
}

void object_points_free(ObjectPoints *points)
{
    for (uint32_t file = 0; file < points->file_count; file++)
        covered_file_clear(&points->files[file]);
    g_free(points->writer.bytes);
    point_sums_clear(&points->sums);
    flow_clear(&points->flow);
    g_free(points->blocks);
    g_free(points->terms);
    g_free(points->functions);
    g_free(points->starts);
    g_free(points->files);
    g_free(points);
}

static bool has_condition(const Tally *tally, const Function *function, uint32_t bit)
{
    const uint32_t record =
        layout_find_record(tally->layout, function_records(function), KIND_CONDITIONS);
    return record != NO_RECORD && tally->blocks[record].counters &&
           bit / TERMS_MAX < tally->layout->records[record].size &&
           (tally->blocks[record].counters[bit / TERMS_MAX] >> bit % TERMS_MAX & 1);
}

static uint64_t count_term(const ObjectPoints *points, const Term *term, const Tally *tally,
                           const Function *function)
{
    switch (term->kind) {
    case TERM_CALLS:
        return flow_calls(&points->flow);
    case TERM_OWNERS:
        return line_count_of_owners(&points->flow, points->blocks + term->first, term->count);
    case TERM_TOUCHING:
        return line_count_of_touching(&points->flow, points->blocks + term->first, term->count);
    case TERM_ARC:
        return flow_clamp(points->flow.arc_counts[term->first]);
    default:
        return has_condition(tally, function, term->first);
    }
}

// Fills `sums`. Only the functions that ran cost any time.
static bool sum_tally(ObjectPoints *points, const Tally *tally, GPtrArray *contradictory)
{
    if (!points->sums.counts)
        points->sums = point_sums_new(points->starts[points->file_count]);
    const Layout *layout = tally->layout;
    bool fits = true;
    for (uint32_t f = 0; f < layout->function_count; f++) {
        const Function *function = &layout->functions[f];
        const uint32_t record = function->first_record;
        if (!function->record_count || !tally->blocks[record].counters ||
            layout->records[record].kind != KIND_ARCS)
            continue;
        const NotesFunction *named = notes_find(points->notes, function);
        uint32_t next = named ? points->functions[named - named_at(points, 0)].first_term : NO_TERM;
        if (next == NO_TERM)
            continue;
        if (!flow_build(&points->flow, points->notes, named) ||
            !flow_solve_tallied(&points->flow, tally->blocks[record].counters,
                                layout->records[record].size)) {
            fits = false;
            continue;
        }
        if (contradictory && flow_is_negative(&points->flow))
            g_ptr_array_add(contradictory, (void *)named);
        for (; next != NO_TERM; next = points->terms[next].next)
            point_sums_add(&points->sums, points->terms[next].point,
                           count_term(points, &points->terms[next], tally, function));
    }
    return fits;
}

bool object_points_count(ObjectPoints *points, const Tally *tally, GPtrArray *contradictory)
{
    const bool fits = sum_tally(points, tally, contradictory);
    for (uint32_t file = 0; file < points->file_count; file++) {
        uint32_t at = points->starts[file];
        for (uint64_t sum; (sum = point_sums_take(&points->sums, &at, points->starts[file + 1]));) {
            Point *point = &points->files[file].points[at - points->starts[file]];
            point->count = count_add(point->count, sum);
        }
    }
    return fits;
}

uint64_t object_points_sum(ObjectPoints *points, const Tally *tally)
{
    sum_tally(points, tally, NULL);
    uint64_t total = 0;
    uint32_t at = 0;
    for (uint64_t sum;
         (sum = point_sums_take(&points->sums, &at, points->starts[points->file_count]));)
        total = count_add(total, sum);
    return total;
}

void object_points_count_label(ObjectPoints *points, const Tally *tally, uint32_t label)
{
    sum_tally(points, tally, NULL);
    for (uint32_t file = 0; file < points->file_count; file++) {
        uint32_t at = points->starts[file];
        for (uint64_t sum; (sum = point_sums_take(&points->sums, &at, points->starts[file + 1]));)
            hits_put(&points->writer, at - points->starts[file], sum);
        covered_file_add_run(&points->files[file], label, &points->writer);
    }
}

CoveredFile object_points_take(ObjectPoints *points, uint32_t file)
{
    const CoveredFile taken = points->files[file];
    points->files[file] = (CoveredFile){0};
    return taken;
}
