#include "merge/coverage/mapped_points.h"

#include "merge/coverage/decisions.h"
#include "merge/coverage/module_keys.h"
#include "merge/coverage/region_lines.h"

#define NONE UINT32_MAX

// A function that counts. Its terms are those from `first_value` on in MappedPoints.values.
typedef struct {
    const Mapping *mapping;
    const MappedFunction *mapped;
    const uint32_t *sources; // the number here of each source of its mapping
    uint32_t first_value;
    bool ran;
    bool is_by_outcomes;
    GArray *bitmap; // only while counting
} Counted;

typedef struct {
    MappedSource source;
    bool ran;
    bool is_wanted;
    KeyedList counted; // those with regions here, as `owner`, by their start
    RegionLines lines;
    uint32_t *values; // for each point but a line, the index of its value
} Plan;

struct MappedPoints {
    const GPtrArray *mappings;
    GPtrArray *sources_of;  // for each mapping: see Counted.sources
    GPtrArray *counted_for; // for each mapping: the Counted of each function
    GArray *counted, *plans;
    uint32_t value_count;
    uint64_t *values; // all zero between two countings
};

static const Region *region_of(const Counted *counted, uint32_t index)
{
    return &g_array_index(counted->mapping->regions, Region, counted->mapped->first_region + index);
}

static const Term *term_of(const Counted *counted, uint32_t index)
{
    return &g_array_index(counted->mapping->terms, Term, counted->mapped->first_term + index);
}

static Counted *counted_at(const MappedPoints *points, uint32_t index)
{
    return &g_array_index(points->counted, Counted, index);
}

static Plan *plan_at(const MappedPoints *points, uint32_t index)
{
    return &g_array_index(points->plans, Plan, index);
}

static void number_sources(MappedPoints *points, SourceFilter *is_wanted, const void *context)
{
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint m = 0; m < points->mappings->len; m++) {
        const GPtrArray *paths = ((const Mapping *)points->mappings->pdata[m])->sources;
        uint32_t *numbers = g_new(uint32_t, paths->len);
        for (guint s = 0; s < paths->len; s++) {
            void *number = NULL;
            if (!g_hash_table_lookup_extended(known, paths->pdata[s], NULL, &number)) {
                number = GUINT_TO_POINTER(points->plans->len);
                Plan plan = {{g_strdup(paths->pdata[s]), m}};
                plan.is_wanted = !is_wanted || is_wanted(plan.source.path, context);
                g_array_append_val(points->plans, plan);
                g_hash_table_insert(known, paths->pdata[s], number);
            }
            numbers[s] = GPOINTER_TO_UINT(number);
        }
        g_ptr_array_add(points->sources_of, numbers);
    }
}

static uint32_t source_of(const Counted *counted, uint32_t region)
{
    return counted->sources[region_of(counted, region)->source];
}

static Counted candidate(const MappedPoints *points, Keyed item)
{
    const Mapping *mapping = points->mappings->pdata[item.owner];
    return (Counted){mapping, mapped_function_at(mapping, item.value),
                     points->sources_of->pdata[item.owner]};
}

// For functions of one name. Copies come together, and those without code last in their source.
static int by_source_and_hash(const void *a, const void *b, void *points)
{
    const Counted x = candidate(points, *(const Keyed *)a);
    const Counted y = candidate(points, *(const Keyed *)b);
    if (source_of(&x, 0) != source_of(&y, 0))
        return COMPARE(source_of(&x, 0), source_of(&y, 0));
    if (mapped_function_has_code(x.mapped) != mapped_function_has_code(y.mapped))
        return mapped_function_has_code(x.mapped) ? -1 : 1;
    return x.mapped->hash != y.mapped->hash
               ? COMPARE(x.mapped->hash, y.mapped->hash)
               : COMPARE(((const Keyed *)a)->owner, ((const Keyed *)b)->owner);
}

static uint32_t *counted_for(const MappedPoints *points, Keyed item)
{
    return (uint32_t *)points->counted_for->pdata[item.owner] + item.value;
}

// Sorts `all`, and sets the key of each to the place of the function that counts for it.
static void find_copies(MappedPoints *points, KeyedList *all)
{
    keyed_sort(all->items, all->count);
    for (uint32_t first = 0, end; first < all->count; first = end) {
        end = keyed_run_end(all->items, all->count, first);
        if (end - first > 1)
            qsort_r(all->items + first, end - first, sizeof(Keyed), by_source_and_hash, points);
        Keyed *chosen = &all->items[first];
        chosen->key = key_of_pair(chosen->owner, chosen->value);
        for (Keyed *item = chosen + 1; item < all->items + end; item++) {
            const Counted last = candidate(points, *chosen);
            const Counted next = candidate(points, *item);
            if (source_of(&last, 0) != source_of(&next, 0) ||
                (mapped_function_has_code(next.mapped) && last.mapped->hash != next.mapped->hash))
                chosen = item;
            item->key = key_of_pair(chosen->owner, chosen->value);
        }
    }
}

// They come in the order of their mappings, so that memory is read in order.
static void choose_functions(MappedPoints *points)
{
    KeyedList all = {0};
    for (guint m = 0; m < points->mappings->len; m++) {
        const Mapping *mapping = points->mappings->pdata[m];
        g_ptr_array_add(points->counted_for, g_new(uint32_t, mapping->functions->len));
        for (guint f = 0; f < mapping->functions->len; f++)
            keyed_add(&all, (Keyed){mapped_function_at(mapping, f)->key, m, f});
    }
    find_copies(points, &all);
    keyed_sort(all.items, all.count);
    for (uint32_t i = 0; i < all.count; i++) {
        const uint64_t place = all.items[i].key;
        if (i == 0 || place != all.items[i - 1].key) {
            Counted counted =
                candidate(points, (Keyed){0, (uint32_t)(place >> 32), (uint32_t)place});
            counted.first_value = points->value_count;
            points->value_count += counted.mapped->term_count;
            g_array_append_val(points->counted, counted);
        }
        *counted_for(points, all.items[i]) = points->counted->len - 1;
    }
    g_free(all.items);
}

static void file_function(MappedPoints *points, uint32_t index)
{
    const Counted *counted = counted_at(points, index);
    const uint32_t count = counted->mapped->has_one_source ? 1 : counted->mapped->region_count;
    for (uint32_t r = 0; r < count; r++) {
        Plan *plan = plan_at(points, source_of(counted, r));
        KeyedList *list = &plan->counted;
        if (plan->is_wanted && (list->count == 0 || list->items[list->count - 1].owner != index))
            keyed_add(list, (Keyed){region_of(counted, r)->start, index});
    }
}

// What a Counted is in the source that is being planned.
typedef struct {
    uint32_t point;
    uint32_t line, branches; // the last line on which it had any, and how many outcomes
} Placed;

// What one source has. In the lists, `owner` is an index into Plan.counted, and `value` a region.
typedef struct {
    Region *regions; // without branches; their terms are indices of values
    uint32_t region_count;
    KeyedList functions, branches, conditions;
    Placed *placed; // for each of Plan.counted
} Contents;

static const Counted *counted_in(const MappedPoints *points, const Plan *plan, uint32_t index)
{
    return counted_at(points, plan->counted.items[index].owner);
}

static Contents gather_contents(const MappedPoints *points, uint32_t source)
{
    const Plan *plan = plan_at(points, source);
    size_t most = 0;
    for (uint32_t i = 0; i < plan->counted.count; i++)
        most += counted_in(points, plan, i)->mapped->region_count;
    Contents contents = {g_new(Region, most), .placed = g_new0(Placed, plan->counted.count)};
    for (uint32_t i = 0; i < plan->counted.count; i++) {
        const Counted *counted = counted_in(points, plan, i);
        const Region *regions = region_of(counted, 0);
        for (uint32_t r = 0; r < counted->mapped->region_count; r++) {
            Region region = regions[r];
            if (counted->sources[region.source] != source)
                continue;
            if (r == 0)
                keyed_add(&contents.functions, (Keyed){region.start, i, r});
            region.term += counted->first_value;
            if (region.kind >= REGION_BRANCH)
                keyed_add(region.kind == REGION_BRANCH ? &contents.branches : &contents.conditions,
                          (Keyed){region.start, i, r});
            else
                contents.regions[contents.region_count++] = region;
        }
    }
    keyed_sort(contents.functions.items, contents.functions.count);
    keyed_sort(contents.branches.items, contents.branches.count);
    keyed_sort(contents.conditions.items, contents.conditions.count);
    return contents;
}

static uint32_t plan_functions(const MappedPoints *points, Plan *plan, const Contents *contents)
{
    CoveredFile *file = &plan->source.covered;
    file->functions = g_new(CoveredFunction, contents->functions.count);
    for (uint32_t i = 0; i < contents->functions.count; i++) {
        const uint32_t index = contents->functions.items[i].owner;
        const Counted *counted = counted_in(points, plan, index);
        const Region *body = region_of(counted, 0);
        file->functions[i] =
            (CoveredFunction){g_strdup(counted->mapped->symbol), counted->mapped->last_line, 1};
        file->points[i] = (Point){0, line_of_place(body->start), NO_FUNCTION};
        plan->values[i] = counted->first_value + body->term;
        contents->placed[index].point = i;
    }
    return contents->functions.count;
}

static uint32_t plan_lines(Plan *plan, uint32_t count)
{
    const Pairs *areas = &plan->lines.areas;
    for (uint32_t i = 0; i < areas->count; i++)
        if (i == 0 || areas->items[i].owner != areas->items[i - 1].owner)
            plan->source.covered.points[count++] = (Point){0, areas->items[i].owner, NO_FUNCTION};
    return count;
}

// An outcome whose count is the constant zero cannot happen, so it is no branch. A condition has
// two outcomes too.
static uint32_t plan_branches(const MappedPoints *points, Plan *plan, const Contents *contents,
                              const KeyedList *list, uint32_t count)
{
    for (uint32_t i = 0; i < plan->counted.count; i++)
        contents->placed[i].line = 0;
    for (uint32_t i = 0; i < list->count; i++) {
        const Keyed item = list->items[i];
        const Counted *counted = counted_in(points, plan, item.owner);
        const Region *region = region_of(counted, item.value);
        Placed *own = &contents->placed[item.owner];
        const uint32_t line = line_of_place(region->start);
        const uint32_t function =
            plan_at(points, source_of(counted, 0)) == plan ? own->point : NO_FUNCTION;
        own->branches = own->line == line ? own->branches : 0;
        own->line = line;
        const uint32_t outcomes[] = {region->term, region->false_term};
        for (size_t o = 0; o < G_N_ELEMENTS(outcomes); o++, own->branches++) {
            if (!outcomes[o])
                continue;
            plan->values[count] = counted->first_value + outcomes[o];
            plan->source.covered.points[count++] =
                (Point){0, line, function, own->branches % ORDINALS};
        }
    }
    return count;
}

uint32_t mapped_points_source_count(const MappedPoints *points)
{
    return points->plans->len;
}

void mapped_points_plan(MappedPoints *points, uint32_t source)
{
    Plan *plan = plan_at(points, source);
    CoveredFile *file = &plan->source.covered;
    if (plan->counted.count == 0)
        return;
    keyed_sort(plan->counted.items, plan->counted.count);
    const Contents contents = gather_contents(points, source);
    plan->lines = region_lines_find(contents.regions, contents.region_count);
    g_free(contents.regions);
    const size_t most = (size_t)contents.functions.count + plan->lines.line_count +
                        2 * ((size_t)contents.branches.count + contents.conditions.count) + 1;
    file->points = g_new(Point, most);
    plan->values = g_new(uint32_t, most);
    file->first[POINT_LINE] = plan_functions(points, plan, &contents);
    file->first[POINT_BRANCH] = plan_lines(plan, file->first[POINT_LINE]);
    file->first[POINT_CONDITION] =
        plan_branches(points, plan, &contents, &contents.branches, file->first[POINT_BRANCH]);
    file->first[POINT_KINDS] =
        plan_branches(points, plan, &contents, &contents.conditions, file->first[POINT_CONDITION]);
    g_free(contents.conditions.items);
    g_free(contents.functions.items);
    g_free(contents.branches.items);
    g_free(contents.placed);
}

MappedPoints *mapped_points_new(const GPtrArray *mappings, SourceFilter *is_wanted,
                                const void *context)
{
    MappedPoints *points = g_new(MappedPoints, 1);
    *points = (MappedPoints){
        mappings, g_ptr_array_new_with_free_func(g_free), g_ptr_array_new_with_free_func(g_free),
        g_array_new(FALSE, FALSE, sizeof(Counted)), g_array_new(FALSE, FALSE, sizeof(Plan))};
    number_sources(points, is_wanted, context);
    choose_functions(points);
    for (guint c = 0; c < points->counted->len; c++)
        file_function(points, c);
    points->values = g_new0(uint64_t, points->value_count + 1);
    return points;
}

static void source_clear(void *data)
{
    MappedSource *source = data;
    covered_file_clear(&source->covered);
    g_free(source->path);
}

void mapped_points_free(MappedPoints *points)
{
    for (guint p = 0; p < points->plans->len; p++) {
        Plan *plan = plan_at(points, p);
        source_clear(&plan->source);
        region_lines_clear(&plan->lines);
        g_free(plan->counted.items);
        g_free(plan->values);
    }
    g_array_unref(points->plans);
    g_array_unref(points->counted);
    g_ptr_array_unref(points->counted_for);
    g_ptr_array_unref(points->sources_of);
    g_free(points->values);
    g_free(points);
}

KeyedList mapped_points_link(const MappedPoints *points, const Layout *layout,
                             const KeyedList *keys, const bool *own)
{
    KeyedList links = {0};
    g_autofree bool *is_linked = g_new0(bool, points->counted->len + 1);
    for (guint m = 0; m < points->mappings->len; m++) {
        const Mapping *mapping = points->mappings->pdata[m];
        const uint32_t *indexes = points->counted_for->pdata[m];
        for (guint f = 0; (!own || own[m]) && f < mapping->functions->len; f++) {
            const MappedFunction *function = mapped_function_at(mapping, f);
            if (!mapped_function_has_code(function) || is_linked[indexes[f]])
                continue;
            is_linked[indexes[f]] = true;
            for (uint32_t at = keyed_first_from(keys, function->key);
                 (at = module_next_twin(function->key, function->hash, layout, keys, at)) !=
                 NO_TWIN;
                 at++)
                keyed_add(&links, (Keyed){0, indexes[f], keys->items[at].value});
        }
    }
    return links;
}

// For each function that ran: its Counted, its counters with their number first, and likewise
// the bytes of its bitmap. If there are any, their kind follows.
void mapped_counters_add(GByteArray *counters, const KeyedList *links, const Tally *tally)
{
    WireBatch batch = {counters};
    for (uint32_t l = 0; l < links->count; l++) {
        const Keyed *link = &links->items[l];
        const uint32_t record = tally->layout->functions[link->value].first_record;
        const uint64_t *counts = tally->blocks[record].counters;
        if (!counts)
            continue;
        wire_batch_put(&batch, link->owner);
        wire_batch_put(&batch, tally->layout->records[record].size);
        for (uint32_t i = 0; i < tally->layout->records[record].size; i++)
            wire_batch_put(&batch, counts[i]);
        const uint32_t at = layout_find_record(
            tally->layout, function_records(&tally->layout->functions[link->value]),
            KIND_CONDITIONS);
        const uint64_t *bitmap = at == NO_RECORD ? NULL : tally->blocks[at].counters;
        wire_batch_put(&batch, bitmap ? tally->layout->records[at].size : 0);
        for (uint32_t i = 0; bitmap && i < tally->layout->records[at].size; i++)
            wire_batch_put(&batch, bitmap[i]);
        if (bitmap)
            wire_batch_put(&batch, module_bitmaps_go_by_outcomes(tally->layout));
    }
    wire_batch_flush(&batch);
}

static void add_bitmap(Counted *counted, Wire *in)
{
    const uint32_t size = wire_get_u32(in);
    if (size == 0)
        return;
    if (!counted->bitmap)
        counted->bitmap = g_array_new(FALSE, TRUE, 1);
    g_array_set_size(counted->bitmap, MAX(counted->bitmap->len, size));
    for (uint32_t i = 0; i < size; i++)
        g_array_index(counted->bitmap, uint8_t, i) |= (uint8_t)wire_get(in);
    counted->is_by_outcomes = wire_get(in);
}

static void work_out_conditions(MappedPoints *points, Counted *counted)
{
    g_autoptr(GArray) bytes = g_steal_pointer(&counted->bitmap);
    const Mapping *mapping = counted->mapping;
    for (uint32_t d = 0; bytes && d < counted->mapped->decision_count; d++) {
        const MappedDecision *decision =
            &g_array_index(mapping->decisions, MappedDecision, counted->mapped->first_decision + d);
        const MappedCondition *conditions =
            &g_array_index(mapping->conditions, MappedCondition, decision->first_condition);
        const uint64_t covered = decision_covered(
            decision, conditions,
            (Bitmap){{(uint8_t *)bytes->data, bytes->len}, counted->is_by_outcomes});
        for (uint32_t c = 0; c < decision->condition_count; c++)
            if (conditions[c].term)
                points->values[counted->first_value + conditions[c].term] = covered >> c & 1;
    }
}

// Adds the counters to their terms, and returns the Counted of each function that ran.
static GPtrArray *spread_counters(MappedPoints *points, Span counters)
{
    GPtrArray *ran = g_ptr_array_new();
    g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (Wire in = wire_open(counters); wire_left(&in) > 0;) {
        Counted *counted = counted_at(points, wire_get_u32(&in));
        g_array_set_size(own, wire_get_u32(&in));
        for (guint i = 0; i < own->len; i++)
            g_array_index(own, uint64_t, i) = wire_get(&in);
        add_bitmap(counted, &in);
        uint64_t *values = points->values + counted->first_value;
        for (uint32_t t = 0; t < counted->mapped->term_count; t++) {
            const Term *term = term_of(counted, t);
            if (term->kind == TERM_COUNTER && term->left < own->len)
                values[t] = count_add(values[t], g_array_index(own, uint64_t, term->left));
        }
        if (!counted->ran)
            g_ptr_array_add(ran, counted);
        counted->ran = true;
    }
    return ran;
}

// A difference may be negative on the way. It is so in the end only if threads raced, or if a
// function was left by a jump.
static void work_out_terms(MappedPoints *points, const Counted *counted)
{
    uint64_t *values = points->values + counted->first_value;
    for (uint32_t t = 0; t < counted->mapped->term_count; t++) {
        const Term *term = term_of(counted, t);
        if (term->kind == TERM_SUM)
            values[t] = values[term->left] + values[term->right];
        else if (term->kind == TERM_DIFFERENCE)
            values[t] = values[term->left] - values[term->right];
    }
    for (uint32_t r = 0; r < (counted->mapped->has_one_source ? 1 : counted->mapped->region_count);
         r++)
        plan_at(points, source_of(counted, r))->ran = true;
}

static uint64_t at_least_zero(uint64_t value)
{
    return value > COUNT_MAX ? 0 : value;
}

static void put_values(const MappedPoints *points, const Plan *plan, PointKind kind,
                       HitWriter *writer)
{
    const CoveredFile *file = &plan->source.covered;
    for (uint32_t p = file->first[kind]; p < file->first[kind + 1]; p++)
        if (at_least_zero(points->values[plan->values[p]]))
            hits_put(writer, p, points->values[plan->values[p]]);
}

static void put_lines(const MappedPoints *points, const Plan *plan, HitWriter *writer)
{
    const RegionLines *lines = &plan->lines;
    g_autofree uint64_t *sums = g_new0(uint64_t, lines->area_count + 1);
    for (uint32_t i = 0; i < lines->terms.count; i++) {
        const Pair term = lines->terms.items[i];
        sums[term.owner] = count_add(sums[term.owner], at_least_zero(points->values[term.value]));
    }
    uint32_t point = plan->source.covered.first[POINT_LINE];
    for (uint32_t i = 0; i < lines->areas.count; point++) {
        const uint32_t line = lines->areas.items[i].owner;
        uint64_t count = 0;
        for (; i < lines->areas.count && lines->areas.items[i].owner == line; i++)
            count = MAX(count, sums[lines->areas.items[i].value]);
        if (count)
            hits_put(writer, point, count);
    }
}

// `label` is NONE for the total.
static void count(MappedPoints *points, Span counters, uint32_t label)
{
    g_autoptr(GPtrArray) ran = spread_counters(points, counters);
    FOR_EACH (Counted, counted, ran) {
        work_out_terms(points, counted);
        work_out_conditions(points, counted);
    }
    HitWriter writer = {0};
    for (guint p = 0; p < points->plans->len; p++) {
        Plan *plan = plan_at(points, p);
        if (!plan->ran)
            continue;
        plan->ran = false;
        put_values(points, plan, POINT_FUNCTION, &writer);
        put_lines(points, plan, &writer);
        put_values(points, plan, POINT_BRANCH, &writer);
        put_values(points, plan, POINT_CONDITION, &writer);
        if (label != NONE)
            covered_file_add_run(&plan->source.covered, label, &writer);
        for (Hits hits = {wire_open((Span){writer.bytes, writer.size})}; hits_next(&hits);)
            plan->source.covered.points[hits.point].count = hits.count;
        writer.size = writer.point = 0;
    }
    g_free(writer.bytes);
    FOR_EACH (Counted, counted, ran) {
        memset(points->values + counted->first_value, 0,
               counted->mapped->term_count * sizeof(uint64_t));
        counted->ran = false;
    }
}

void mapped_points_count(MappedPoints *points, Span counters)
{
    count(points, counters, NONE);
}

void mapped_points_count_label(MappedPoints *points, Span counters, uint32_t label)
{
    count(points, counters, label);
}

GArray *mapped_points_take(MappedPoints *points)
{
    GArray *sources = g_array_new(FALSE, FALSE, sizeof(MappedSource));
    g_array_set_clear_func(sources, source_clear);
    for (guint p = 0; p < points->plans->len; p++) {
        MappedSource *source = &plan_at(points, p)->source;
        if (source->covered.first[POINT_KINDS]) {
            g_array_append_vals(sources, source, 1);
            *source = (MappedSource){0};
        }
    }
    return sources;
}
