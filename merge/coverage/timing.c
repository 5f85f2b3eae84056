#include "merge/coverage/timing.h"

#include "merge/base/keyed.h"

#include <inttypes.h>

static void add_to_stretch(Timing *timing, uint32_t stretch, double seconds)
{
    GArray *all = timing->stretches;
    if (all->len == 0 || g_array_index(all, TimedStretch, all->len - 1).stretch != stretch)
        g_array_append_val(all, ((TimedStretch){stretch}));
    g_array_index(all, TimedStretch, all->len - 1).seconds += seconds;
    const uint32_t routine = address_map_stretch(timing->map, stretch)->routine;
    if (routine != NOT_MAPPED) {
        timing->routines[routine].seconds += seconds;
        timing->routines[routine].ran = true;
    }
}

// Like the samples, and like gprof, it goes by pairs of bytes.
static void add_sample(uint32_t start, uint32_t end, double seconds, void *context)
{
    Timing *timing = context;
    const AddressMap *map = timing->map;
    timing->seconds += seconds;
    for (uint32_t i = address_map_find(map, start), from = start; from < end; i++) {
        const uint32_t next =
            i + 1 < map->stretches->len ? address_map_stretch(map, i + 1)->start & ~1U : end;
        const uint32_t to = CLAMP(next, from, end);
        if (to > from)
            add_to_stretch(timing, i, seconds * (to - from) / (end - start));
        from = to;
    }
}

static TimedRoutine *routine_at(const Timing *timing, uint64_t address)
{
    const uint32_t routine =
        address_map_stretch(timing->map, address_map_find(timing->map, address))->routine;
    return routine == NOT_MAPPED ? NULL : &timing->routines[routine];
}

static void add_call(uint64_t from, uint64_t to, uint64_t count, void *context)
{
    Timing *timing = context;
    TimedRoutine *caller = routine_at(timing, from);
    TimedRoutine *callee = routine_at(timing, to);
    if (!callee || !count)
        return;
    callee->ran = true;
    if (caller)
        caller->ran = true;
    if (caller == callee) {
        callee->recursive_calls = count_add(callee->recursive_calls, count);
        return;
    }
    callee->calls = count_add(callee->calls, count);
    timing->calls = count_add(timing->calls, count);
}

Timing timing_of(const AddressMap *map, const Tally *tally)
{
    Timing timing = {map, g_array_new(FALSE, FALSE, sizeof(TimedStretch)),
                     g_new0(TimedRoutine, map->routines->len + 1)};
    tally->layout->dialect->format->each_sample(tally, (SampleVisitor){add_sample, add_call},
                                                &timing);
    // Calls from outside the program are not recorded.
    for (guint i = 0; i < map->routines->len; i++)
        timing.routines[i].ran |= g_str_equal(address_map_routine(map, i)->symbol, "main");
    return timing;
}

void timing_clear(Timing *timing)
{
    g_clear_pointer(&timing->stretches, g_array_unref);
    g_clear_pointer(&timing->routines, g_free);
}

static void add_seconds(uint32_t start, uint32_t end, double seconds, void *sum)
{
    (void)start, (void)end;
    *(double *)sum += seconds;
}

double tally_seconds(const Tally *tally)
{
    double sum = 0;
    tally->layout->dialect->format->each_sample(tally, (SampleVisitor){add_seconds}, &sum);
    return sum;
}

static void list_sample(uint32_t start, uint32_t end, double seconds, void *starts)
{
    (void)seconds;
    keyed_add(starts, (Keyed){start, .value = end});
}

static void list_call(uint64_t from, uint64_t to, uint64_t count, void *starts)
{
    (void)from, (void)count;
    if (to < UINT32_MAX)
        keyed_add(starts, (Keyed){to, .value = (uint32_t)to + 1});
}

AddressMap *timing_bare_map(const Tally *tally)
{
    AddressMap *map = address_map_new();
    KeyedList starts = {0};
    tally->layout->dialect->format->each_sample(tally, (SampleVisitor){list_sample, list_call},
                                                &starts);
    keyed_sort(starts.items, starts.count);
    for (uint32_t i = 0; i < starts.count; i = keyed_run_end(starts.items, starts.count, i)) {
        const Keyed item = starts.items[i];
        g_autofree char *name = g_strdup_printf("0x%" PRIx64, tally->layout->code_start + item.key);
        address_map_put_routine(map, (uint32_t)item.key, item.value, map->routines->len);
        g_array_append_val(map->routines, ((Routine){address_map_text(map, name)}));
    }
    g_free(starts.items);
    address_map_finish(map);
    return map;
}
