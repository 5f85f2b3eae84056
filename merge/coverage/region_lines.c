#include "merge/coverage/region_lines.h"

// A walk down the text. An area is a Region whose `term` is its own number.
typedef struct {
    RegionLines lines;
    GArray *areas;   // by their start, the outer first
    uint32_t next;   // the first that has not started
    GPtrArray *open; // Those that have, the innermost last. Any below the last may have ended.
} Walk;

static int outer_first(gconstpointer a, gconstpointer b)
{
    const Region *x = a;
    const Region *y = b;
    return x->start != y->start ? COMPARE(x->start, y->start)
           : x->end != y->end   ? COMPARE(y->end, x->end)
                                : COMPARE(x->kind, y->kind);
}

// A macro whose whole body is another macro has two kinds of region there, for the same runs.
static void form_areas(Walk *walk, const GArray *regions)
{
    Region area = {0};
    for (guint r = 0; r < regions->len; r++) {
        const Region *region = &g_array_index(regions, Region, r);
        if (r == 0 || region->start != area.start || region->end != area.end) {
            area = *region;
            area.term = walk->lines.area_count++;
            g_array_append_val(walk->areas, area);
        }
        if (region->kind == area.kind)
            keyed_add(&walk->lines.terms, (Keyed){0, area.term, region->term});
    }
}

static const Region *innermost(const Walk *walk)
{
    return walk->open->len ? walk->open->pdata[walk->open->len - 1] : NULL;
}

// Ends the areas that do not hold this place, and returns the innermost that does, or NULL.
static const Region *move_to(Walk *walk, uint64_t place)
{
    while (innermost(walk) && innermost(walk)->end <= place)
        g_ptr_array_remove_index(walk->open, walk->open->len - 1);
    return innermost(walk);
}

static Region *upcoming(const Walk *walk)
{
    return walk->next < walk->areas->len ? &g_array_index(walk->areas, Region, walk->next) : NULL;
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
            g_ptr_array_add(walk->open, area);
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
            keyed_add(&walk->lines.areas, (Keyed){0, line, code->term});
        else if (is_first && (!reaching || reaching->end >= place))
            starts_skipped =
                g_array_index(walk->areas, Region, walk->next - 1).kind == REGION_SKIPPED;
    }
    if (reaching && reaching->kind != REGION_SKIPPED &&
        (!starts_skipped || walk->lines.areas.count > listed))
        keyed_add(&walk->lines.areas, (Keyed){0, line, reaching->term});
}

RegionLines region_lines_find(GArray *regions)
{
    g_autoptr(GArray) areas = g_array_new(FALSE, FALSE, sizeof(Region));
    g_autoptr(GPtrArray) open = g_ptr_array_new();
    Walk walk = {.areas = areas, .open = open};
    g_array_sort(regions, outer_first);
    form_areas(&walk, regions);
    for (uint32_t line = 0; upcoming(&walk) || open->len;) {
        line = open->len ? line + 1 : line_of_place(upcoming(&walk)->start);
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
