#include "merge/coverage/region_lines.h"

// A walk down the text. An area is a Region whose `term` is its own number.
typedef struct {
    RegionLines lines;
    Region *areas; // by their start, the outer first
    uint32_t next; // the first that has not started
    // Those that have, the innermost last. Any below the last may have ended.
    const Region **open;
    uint32_t depth;
} Walk;

static int outer_first(gconstpointer a, gconstpointer b)
{
    const Region *x = a;
    const Region *y = b;
    return x->start != y->start ? COMPARE(x->start, y->start)
           : x->end != y->end   ? COMPARE(y->end, x->end)
                                : COMPARE(x->kind, y->kind);
}

// A macro whose whole body is another macro has two kinds of region there, for the same runs. The
// areas take the place of the regions.
static void form_areas(Walk *walk, uint32_t count)
{
    RegionLines *lines = &walk->lines;
    Region area = {0};
    for (uint32_t r = 0; r < count; r++) {
        const Region region = walk->areas[r];
        if (r == 0 || region.start != area.start || region.end != area.end) {
            area = region;
            area.term = lines->area_count;
            walk->areas[lines->area_count++] = area;
        }
        if (region.kind == area.kind)
            lines->terms.items[lines->terms.count++] = (Pair){area.term, region.term};
    }
}

static const Region *innermost(const Walk *walk)
{
    return walk->depth ? walk->open[walk->depth - 1] : NULL;
}

// Ends the areas that do not hold this place, and returns the innermost that does, or NULL.
static const Region *move_to(Walk *walk, uint64_t place)
{
    while (innermost(walk) && innermost(walk)->end <= place)
        walk->depth--;
    return innermost(walk);
}

static Region *upcoming(const Walk *walk)
{
    return walk->next < walk->lines.area_count ? &walk->areas[walk->next] : NULL;
}

// Starts all areas at the next place that has any. Returns the one whose code starts there, or
// NULL. An empty area stands for the one around it.
static const Region *start_areas(Walk *walk)
{
    Region *area = upcoming(walk);
    move_to(walk, area->start);
    for (const uint64_t place = area->start; upcoming(walk) && upcoming(walk)->start == place;
         walk->next++) {
        area = upcoming(walk);
        if (area->end > place)
            walk->open[walk->depth++] = area;
    }
    const Region *counted = innermost(walk) ? innermost(walk) : area;
    return area->kind < REGION_SKIPPED && counted->kind < REGION_SKIPPED ? counted : NULL;
}

static void walk_line(Walk *walk, uint32_t line)
{
    const Region *reaching = move_to(walk, key_of_pair(line, 0));
    const uint32_t listed = walk->lines.areas.count;
    bool starts_skipped = false;
    for (bool is_first = true; upcoming(walk) && line_of_place(upcoming(walk)->start) == line;
         is_first = false) {
        const uint64_t place = upcoming(walk)->start;
        const Region *code = start_areas(walk);
        if (code)
            walk->lines.areas.items[walk->lines.areas.count++] = (Pair){line, code->term};
        else if (is_first && (!reaching || reaching->end >= place))
            starts_skipped = walk->areas[walk->next - 1].kind == REGION_SKIPPED;
    }
    if (reaching && reaching->kind != REGION_SKIPPED &&
        (!starts_skipped || walk->lines.areas.count > listed))
        walk->lines.areas.items[walk->lines.areas.count++] = (Pair){line, reaching->term};
    walk->lines.line_count += walk->lines.areas.count > listed;
}

// Compilers list a function's regions in order, so mostly only those of one start need sorting.
static void sort_regions(Region *regions, uint32_t count)
{
    uint32_t rising = 1;
    while (rising < count && regions[rising - 1].start <= regions[rising].start)
        rising++;
    if (rising < count) {
        qsort(regions, count, sizeof *regions, outer_first);
        return;
    }
    for (uint32_t first = 0, end; first < count; first = end) {
        bool is_sorted = true;
        for (end = first + 1; end < count && regions[end].start == regions[first].start; end++)
            is_sorted &= outer_first(&regions[end - 1], &regions[end]) <= 0;
        if (!is_sorted)
            qsort(regions + first, end - first, sizeof *regions, outer_first);
    }
}

RegionLines region_lines_find(Region *regions, uint32_t count)
{
    uint32_t last_line = 0;
    for (uint32_t r = 0; r < count; r++)
        last_line = MAX(last_line, line_of_place(regions[r].end));
    g_autofree const Region **open = g_new(const Region *, count);
    // A line lists the areas that start on it, and one more.
    Walk walk = {
        {{g_new(Pair, count)}, {g_new(Pair, (size_t)count + last_line)}}, regions, .open = open};
    sort_regions(regions, count);
    form_areas(&walk, count);
    for (uint32_t line = 0; upcoming(&walk) || walk.depth;) {
        line = walk.depth ? line + 1 : line_of_place(upcoming(&walk)->start);
        walk_line(&walk, line);
    }
    return walk.lines;
}

void region_lines_clear(RegionLines *lines)
{
    g_free(lines->terms.items);
    g_free(lines->areas.items);
    *lines = (RegionLines){0};
}
