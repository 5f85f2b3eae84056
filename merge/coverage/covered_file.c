#include "merge/coverage/covered_file.h"

#include "merge/base/keyed.h"
#include "merge/coverage/point_sums.h"

#define DROPPED UINT32_MAX

static void free_runs(LabelRun *runs, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        g_free(runs[i].hits);
    g_free(runs);
}

void covered_file_clear(CoveredFile *file)
{
    for (uint32_t i = 0; i < file->first[POINT_FUNCTION + 1]; i++)
        g_free(file->functions[i].symbol);
    free_runs(file->runs, file->run_count);
    g_free(file->functions);
    g_free(file->points);
    *file = (CoveredFile){0};
}

PointRange covered_file_on_line(const CoveredFile *file, PointKind kind, uint32_t line)
{
    uint32_t first = file->first[kind];
    for (uint32_t above = file->first[kind + 1]; first < above;) {
        const uint32_t middle = first + (above - first) / 2;
        if (file->points[middle].line < line)
            first = middle + 1;
        else
            above = middle;
    }
    uint32_t end = first;
    while (end < file->first[kind + 1] && file->points[end].line == line)
        end++;
    return (PointRange){first, end};
}

Share covered_file_share_in(const CoveredFile *file, PointRange range)
{
    Share share = {0, range.end - range.first};
    for (uint32_t i = range.first; i < range.end; i++)
        share.hit += file->points[i].count != 0;
    return share;
}

Shares covered_file_shares(const CoveredFile *file)
{
    Shares shares;
    for (PointKind kind = 0; kind < POINT_KINDS; kind++)
        shares.of[kind] =
            covered_file_share_in(file, (PointRange){file->first[kind], file->first[kind + 1]});
    return shares;
}

void shares_add(Shares *sum, const Shares *added)
{
    for (PointKind kind = 0; kind < POINT_KINDS; kind++) {
        sum->of[kind].hit += added->of[kind].hit;
        sum->of[kind].found += added->of[kind].found;
    }
}

void covered_file_add_run(CoveredFile *file, uint32_t label, HitWriter *writer)
{
    if (!writer->size)
        return;
    // The room doubles at each power of two.
    if ((file->run_count & (file->run_count - 1)) == 0)
        file->runs = g_renew(LabelRun, file->runs, MAX(2 * file->run_count, 1));
    file->runs[file->run_count++] =
        (LabelRun){label, (uint32_t)writer->size, g_memdup2(writer->bytes, writer->size)};
    writer->size = writer->point = 0;
}

// `places` gives, for each piece, where each of its points is in `file`.
static void move_runs(CoveredFile *file, const CoveredFile *pieces, uint32_t *const *places,
                      uint32_t count)
{
    KeyedList runs = {0};
    for (uint32_t p = 0; p < count; p++)
        for (uint32_t r = 0; r < pieces[p].run_count; r++)
            keyed_add(&runs, (Keyed){pieces[p].runs[r].label, p, r});
    keyed_sort(runs.items, runs.count);
    const uint32_t points = runs.count ? file->first[POINT_KINDS] : 0;
    g_auto(PointSums) sums = point_sums_new(points);
    HitWriter writer = {0};
    for (uint32_t r = 0; r < runs.count; r++) {
        const Keyed run = runs.items[r];
        for (Hits hits = hits_of(&pieces[run.owner].runs[run.value]); hits_next(&hits);)
            if (places[run.owner][hits.point] != DROPPED)
                point_sums_add(&sums, places[run.owner][hits.point], hits.count);
        if (r + 1 < runs.count && runs.items[r + 1].key == run.key)
            continue;
        uint32_t point = 0;
        for (uint64_t sum; (sum = point_sums_take(&sums, &point, points));)
            hits_put(&writer, point, sum);
        covered_file_add_run(file, (uint32_t)run.key, &writer);
    }
    g_free(writer.bytes);
    g_free(runs.items);
}

void covered_file_keep(CoveredFile *file, const bool *kept)
{
    const CoveredFile old = *file;
    g_autofree uint32_t *places = g_new0(uint32_t, old.first[POINT_KINDS] + 1);
    uint32_t count = 0;
    for (PointKind kind = 0; kind < POINT_KINDS; kind++) {
        for (uint32_t i = old.first[kind]; i < old.first[kind + 1]; i++) {
            places[i] = kept[i] ? count : DROPPED;
            if (kind == POINT_FUNCTION && kept[i])
                file->functions[count] = old.functions[i];
            else if (kind == POINT_FUNCTION)
                g_free(old.functions[i].symbol);
            if (!kept[i])
                continue;
            Point *point = &file->points[count++];
            *point = old.points[i];
            if (point->function != NO_FUNCTION)
                point->function = kept[point->function] ? places[point->function] : NO_FUNCTION;
        }
        file->first[kind + 1] = count;
    }
    file->runs = NULL;
    file->run_count = 0;
    move_runs(file, &old, &places, 1);
    free_runs(old.runs, old.run_count);
}

// The items that it sorts name a piece as `owner`, and one of its points as `value`.
typedef struct {
    CoveredFile *pieces;
    uint32_t **places;
    InstanceNamer *shared_name;
    CoveredFile file;
    uint32_t count; // of the points in `file` so far
} Merging;

static const Point *point_of(const Merging *merging, Keyed item)
{
    return &merging->pieces[item.owner].points[item.value];
}

static const CoveredFunction *function_of(const Merging *merging, Keyed item)
{
    return &merging->pieces[item.owner].functions[item.value];
}

static uint32_t start_point(Merging *merging, Keyed item, uint32_t function)
{
    const Point *model = point_of(merging, item);
    merging->file.points[merging->count] = (Point){0, model->line, function, model->ordinal};
    return merging->count++;
}

static void add_to_point(Merging *merging, Keyed item, uint32_t place)
{
    Point *point = &merging->file.points[place];
    point->count = count_add(point->count, point_of(merging, item)->count);
    point->for_exception |= point_of(merging, item)->for_exception;
    point->falls_through |= point_of(merging, item)->falls_through;
    merging->places[item.owner][item.value] = place;
}

static int by_symbol(const void *a, const void *b, void *merging)
{
    return strcmp(function_of(merging, *(const Keyed *)a)->symbol,
                  function_of(merging, *(const Keyed *)b)->symbol);
}

// `names` is NULL if each symbol is a function of its own.
static uint32_t place_symbol(Merging *merging, Keyed item, GHashTable *names)
{
    const char *symbol = function_of(merging, item)->symbol;
    g_autofree char *name = names ? merging->shared_name(symbol) : NULL;
    void *found = NULL;
    if (names && g_hash_table_lookup_extended(names, name, NULL, &found))
        return GPOINTER_TO_UINT(found);
    const uint32_t place = start_point(merging, item, NO_FUNCTION);
    merging->file.functions[place] = (CoveredFunction){g_strdup(symbol)};
    if (names)
        g_hash_table_insert(names, g_steal_pointer(&name), GUINT_TO_POINTER(place));
    return place;
}

// This and the next take the items of one line.
static void merge_functions(Merging *merging, Keyed *items, uint32_t count)
{
    qsort_r(items, count, sizeof *items, by_symbol, merging);
    g_autoptr(GHashTable) names = NULL;
    if (merging->shared_name && by_symbol(items, items + count - 1, merging) != 0)
        names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t i = 0, place = 0; i < count; i++) {
        const bool is_new = i == 0 || by_symbol(&items[i - 1], &items[i], merging) != 0;
        if (is_new)
            place = place_symbol(merging, items[i], names);
        CoveredFunction *function = &merging->file.functions[place];
        function->instances += is_new;
        function->last_line = MAX(function->last_line, function_of(merging, items[i])->last_line);
        add_to_point(merging, items[i], place);
    }
}

static uint32_t merged_function(const Merging *merging, Keyed item)
{
    const uint32_t function = point_of(merging, item)->function;
    return function == NO_FUNCTION ? NO_FUNCTION : merging->places[item.owner][function];
}

static void merge_others(Merging *merging, Keyed *items, uint32_t count)
{
    uint32_t inlined = NO_FUNCTION;
    for (uint32_t i = 0; merging->shared_name && i < count; i++)
        inlined = MIN(inlined, merged_function(merging, items[i]));
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t function = merged_function(merging, items[i]);
        items[i].key = key_of_pair(function == NO_FUNCTION ? inlined : function,
                                   point_of(merging, items[i])->ordinal);
    }
    if (count > 1)
        keyed_sort(items, count);
    for (uint32_t i = 0, place = 0; i < count; i++) {
        if (i == 0 || items[i].key != items[i - 1].key)
            place = start_point(merging, items[i], (uint32_t)(items[i].key >> 32));
        add_to_point(merging, items[i], place);
    }
}

CoveredFile covered_file_merge(CoveredFile *pieces, uint32_t count, InstanceNamer *shared_name)
{
    g_autofree uint32_t **places = g_new0(uint32_t *, count + 1);
    size_t points = 1;
    size_t functions = 0;
    for (uint32_t p = 0; p < count; p++) {
        places[p] = g_new(uint32_t, pieces[p].first[POINT_KINDS]);
        points += pieces[p].first[POINT_KINDS];
        functions += pieces[p].first[POINT_FUNCTION + 1];
    }
    Merging merging = {pieces,
                       places,
                       shared_name,
                       {g_new(Point, points), .functions = g_new(CoveredFunction, functions)}};
    g_autofree Keyed *items = g_new(Keyed, points);
    for (PointKind kind = 0; kind < POINT_KINDS; kind++) {
        uint32_t listed = 0;
        for (uint32_t p = 0; p < count; p++)
            for (uint32_t i = pieces[p].first[kind]; i < pieces[p].first[kind + 1]; i++)
                items[listed++] = (Keyed){pieces[p].points[i].line, p, i};
        keyed_sort(items, listed);
        for (uint32_t first = 0, end; first < listed; first = end) {
            end = keyed_run_end(items, listed, first);
            (kind == POINT_FUNCTION ? merge_functions : merge_others)(&merging, items + first,
                                                                      end - first);
        }
        merging.file.first[kind + 1] = merging.count;
    }
    merging.file.points = g_renew(Point, merging.file.points, merging.count + 1);
    move_runs(&merging.file, pieces, places, count);
    for (uint32_t p = 0; p < count; p++) {
        covered_file_clear(&pieces[p]);
        g_free(places[p]);
    }
    return merging.file;
}
