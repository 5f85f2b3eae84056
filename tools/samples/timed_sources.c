#include "tools/samples/timed_sources.h"

#include "tools/inspect/label_tallies.h"

// What one source has.
typedef struct {
    const char *path;
    GArray *routines, *stretches; // indices into the map
    CoveredFile file;
} Piece;

typedef struct {
    const AddressMap *map;
    GPtrArray *pieces;
    GHashTable *by_path;
    double *seconds; // for each stretch; all zero between two timings
    const uint32_t *label_numbers;
} Cutting;

static void piece_free(void *data)
{
    Piece *piece = data;
    g_array_unref(piece->routines);
    g_array_unref(piece->stretches);
    g_free(piece);
}

static Piece *piece_for(const Cutting *cutting, const char *path)
{
    Piece *piece = g_hash_table_lookup(cutting->by_path, path);
    if (!piece) {
        piece = g_new(Piece, 1);
        *piece = (Piece){path, g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                         g_array_new(FALSE, FALSE, sizeof(uint32_t))};
        g_ptr_array_add(cutting->pieces, piece);
        g_hash_table_insert(cutting->by_path, (char *)path, piece);
    }
    return piece;
}

static void sort_into_pieces(const Cutting *cutting, const Timing *timing)
{
    const AddressMap *map = cutting->map;
    for (uint32_t i = 0; i < map->routines->len; i++) {
        const char *source = address_map_routine(map, i)->defined.source;
        if (source && (timing->routines[i].calls || timing->routines[i].seconds > 0))
            g_array_append_val(piece_for(cutting, source)->routines, i);
    }
    FOR_EACH_TIMED(timed, timing)
    {
        const char *source = stretch_line(map, address_map_stretch(map, timed->stretch)).source;
        if (source)
            g_array_append_val(piece_for(cutting, source)->stretches, timed->stretch);
    }
}

static void make_points(const AddressMap *map, Piece *piece)
{
    const uint32_t functions = piece->routines->len;
    const uint32_t branches = functions + piece->stretches->len;
    const uint32_t end = branches + functions;
    CoveredFile *file = &piece->file;
    *file = (CoveredFile){
        g_new(Point, end), {0, functions, branches, end, end}, g_new(CoveredFunction, functions)};
    for (uint32_t i = 0; i < functions; i++) {
        const Routine *routine =
            address_map_routine(map, g_array_index(piece->routines, uint32_t, i));
        file->functions[i] = (CoveredFunction){g_strdup(routine->symbol), routine->defined.line, 1};
        file->points[i] = (Point){0, routine->defined.line, NO_FUNCTION};
        file->points[branches + i] = (Point){0, routine->defined.line, i};
    }
    for (uint32_t i = 0; i < piece->stretches->len; i++) {
        const Stretch *stretch =
            address_map_stretch(map, g_array_index(piece->stretches, uint32_t, i));
        file->points[functions + i] = (Point){0, stretch_line(map, stretch).line, NO_FUNCTION};
    }
}

static uint64_t count_of_seconds(double seconds)
{
    return (uint64_t)MIN(seconds * COUNTS_PER_SECOND + 0.5, (double)COUNT_MAX / 2);
}

static uint64_t count_at(const Cutting *cutting, const Timing *timing, const Piece *piece,
                         uint32_t point)
{
    const uint32_t *first = piece->file.first;
    if (point < first[POINT_LINE])
        return timing->routines[g_array_index(piece->routines, uint32_t, point)].calls;
    if (point < first[POINT_BRANCH])
        return count_of_seconds(
            cutting->seconds[g_array_index(piece->stretches, uint32_t, point - first[POINT_LINE])]);
    return count_of_seconds(
        timing->routines[g_array_index(piece->routines, uint32_t, point - first[POINT_BRANCH])]
            .seconds);
}

// Without a label, it sets the counts of the points themselves.
static void count_points(const Cutting *cutting, const Timing *timing, const uint32_t *label)
{
    HitWriter writer = {0};
    FOR_EACH_TIMED(timed, timing)
    cutting->seconds[timed->stretch] = timed->seconds;
    FOR_EACH (Piece, piece, cutting->pieces) {
        for (uint32_t point = 0; point < piece->file.first[POINT_KINDS]; point++) {
            const uint64_t count = count_at(cutting, timing, piece, point);
            if (!label)
                piece->file.points[point].count = count;
            else if (count)
                hits_put(&writer, point, count);
        }
        if (label)
            covered_file_add_run(&piece->file, *label, &writer);
    }
    FOR_EACH_TIMED(timed, timing)
    cutting->seconds[timed->stretch] = 0;
    g_free(writer.bytes);
}

static void count_label(LabelId label, const Tally *tally, void *context)
{
    const Cutting *cutting = context;
    g_auto(Timing) timing = timing_of(cutting->map, tally);
    count_points(cutting, &timing, &cutting->label_numbers[label]);
}

static void add_label(LabelId label, const Tally *tally, void *sum)
{
    (void)label;
    tally_add(sum, tally, 1);
}

double timed_sources_each(const SampledProgram *program, TimedChoice choice, PieceVisitor *visit,
                          void *context)
{
    const AddressMap *map = program->map;
    g_autoptr(Tally) sum = tally_new(&program->reading.counts.layout);
    if (choice.by_policy)
        tally_add_counts(sum, &program->reading.counts);
    else
        reading_each_label_of(&program->reading, choice.labels, add_label, sum);
    g_auto(Timing) timing = timing_of(map, sum);
    g_autoptr(GPtrArray) pieces = g_ptr_array_new_with_free_func(piece_free);
    g_autoptr(GHashTable) by_path = g_hash_table_new(NULL, NULL);
    g_autofree double *seconds = g_new0(double, map->stretches->len);
    Cutting cutting = {map, pieces, by_path, seconds, choice.label_numbers};
    sort_into_pieces(&cutting, &timing);
    FOR_EACH (Piece, piece, pieces)
        make_points(map, piece);
    count_points(&cutting, &timing, NULL);
    if (choice.label_numbers)
        reading_each_label_of(&program->reading, choice.labels, count_label, &cutting);
    FOR_EACH (Piece, piece, pieces)
        visit(piece->path, piece->file, context);
    return timing.seconds;
}
