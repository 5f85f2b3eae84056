#include "tools/samples/time_tables.h"

#include "tools/cli/report.h"
#include "tools/inspect/label_tallies.h"

#include <inttypes.h>

// A function, or a line with the function that has the most time in it.
typedef struct {
    double seconds;
    uint64_t calls;
    const SampledProgram *program;
    uint32_t routine;
    SourcePlace place;
} TimedRow;

static int slowest_first(gconstpointer a, gconstpointer b)
{
    const TimedRow *x = a;
    const TimedRow *y = b;
    return x->seconds != y->seconds ? COMPARE(y->seconds, x->seconds) : COMPARE(y->calls, x->calls);
}

static void add_time(json_t *row, double seconds, double total)
{
    json_object_update_new(
        row, json_pack("{sf sf}", "seconds", seconds, "share", total > 0 ? seconds / total : 0));
}

static json_t *functions_json(const SampledProfile *sampled, uint64_t top)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(TimedRow));
    FOR_EACH (const SampledProgram, program, sampled->programs) {
        for (uint32_t i = 0; i < program->map->routines->len; i++) {
            const TimedRoutine *timed = &program->timing.routines[i];
            if (timed->seconds > 0 || timed->calls)
                g_array_append_val(rows, ((TimedRow){timed->seconds, timed->calls, program, i}));
        }
    }
    g_array_sort(rows, slowest_first);
    json_t *json = json_array();
    for (guint i = 0; i < MIN(top, rows->len); i++) {
        const TimedRow *row = &g_array_index(rows, TimedRow, i);
        const SampledProgram *program = row->program;
        const uint64_t recursive = program->timing.routines[row->routine].recursive_calls;
        json_t *item = routine_json(program, address_map_routine(program->map, row->routine));
        add_time(item, row->seconds, sampled->seconds);
        json_object_set_new(item, "calls", row->calls ? json_count(row->calls) : json_null());
        json_object_set_new(item, "recursive_calls",
                            recursive ? json_count(recursive) : json_null());
        json_array_append_new(json, item);
    }
    return json;
}

static int by_line(gconstpointer a, gconstpointer b)
{
    const TimedRow *x = a;
    const TimedRow *y = b;
    const int order = strcmp(x->place.source, y->place.source);
    if (order || x->place.line != y->place.line)
        return order ? order : COMPARE(x->place.line, y->place.line);
    return slowest_first(a, b);
}

static GArray *time_lines(const SampledProfile *sampled)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(TimedRow));
    FOR_EACH (const SampledProgram, program, sampled->programs) {
        FOR_EACH_TIMED(timed, &program->timing)
        {
            const Stretch *stretch = address_map_stretch(program->map, timed->stretch);
            const TimedRow row = {timed->seconds, 0, program, stretch->routine,
                                  stretch_line(program->map, stretch)};
            if (row.place.source && row.routine != NOT_MAPPED)
                g_array_append_val(rows, row);
        }
    }
    g_array_sort(rows, by_line);
    guint kept = 0;
    for (guint i = 0; i < rows->len; i++) {
        const TimedRow row = g_array_index(rows, TimedRow, i);
        TimedRow *last = kept ? &g_array_index(rows, TimedRow, kept - 1) : NULL;
        if (last && last->place.line == row.place.line &&
            g_str_equal(last->place.source, row.place.source))
            last->seconds += row.seconds;
        else
            g_array_index(rows, TimedRow, kept++) = row;
    }
    return g_array_set_size(rows, kept);
}

static json_t *lines_json(const SampledProfile *sampled, uint64_t top)
{
    g_autoptr(GArray) rows = time_lines(sampled);
    g_array_sort(rows, slowest_first);
    json_t *json = json_array();
    for (guint i = 0; i < MIN(top, rows->len); i++) {
        const TimedRow *row = &g_array_index(rows, TimedRow, i);
        g_autofree char *name = routine_name(address_map_routine(row->program->map, row->routine));
        json_t *item = json_pack("{so so so}", "source", json_text(row->place.source), "line",
                                 json_count(row->place.line), "function", json_text(name));
        add_time(item, row->seconds, sampled->seconds);
        json_array_append_new(json, item);
    }
    return json;
}

static json_t *programs_json(const SampledProfile *sampled)
{
    json_t *json = json_array();
    FOR_EACH (const SampledProgram, program, sampled->programs) {
        const Reading *reading = &program->reading;
        json_t *item = json_pack("{so so so sb sb}", "program", json_text(reading->entry->path),
                                 "runs", program->runs ? json_count(program->runs) : json_null(),
                                 "runs_of_other_builds", json_count(program->runs_of_other_builds),
                                 "has_names", program->has_names, "has_lines", program->has_lines);
        add_time(item, program->timing.seconds, sampled->seconds);
        json_array_append_new(json, item);
    }
    return json;
}

typedef struct {
    const char *name;
    double seconds;
    uint64_t runs;
} TimedLabel;

static void time_label(LabelId label, const Tally *tally, void *labels)
{
    TimedLabel *timed = &((TimedLabel *)labels)[label];
    timed->seconds += tally_seconds(tally);
    timed->runs = count_add(timed->runs, tally->totals.runs);
}

static int slowest_label_first(const void *a, const void *b)
{
    const TimedLabel *x = a;
    const TimedLabel *y = b;
    return x->seconds != y->seconds ? COMPARE(y->seconds, x->seconds) : g_strcmp0(x->name, y->name);
}

static json_t *labels_json(const SampledProfile *sampled)
{
    const Profile *profile = ((const SampledProgram *)sampled->programs->pdata[0])->reading.profile;
    const uint32_t count = profile_label_count(profile);
    g_autofree TimedLabel *labels = g_new0(TimedLabel, count);
    FOR_EACH (const SampledProgram, program, sampled->programs)
        if (program->reading.entry->object)
            reading_each_label(&program->reading, time_label, labels);
    double total = 0;
    for (LabelId label = 0; label < count; label++) {
        labels[label].name = profile_label_name(profile, label);
        total += labels[label].seconds;
    }
    qsort(labels, count, sizeof *labels, slowest_label_first);
    json_t *json = json_array();
    for (const TimedLabel *label = labels; label < labels + count; label++) {
        if (!label->runs)
            continue;
        json_t *item =
            json_pack("{so so}", "label", json_text(label->name), "runs", json_count(label->runs));
        add_time(item, label->seconds, total);
        json_array_append_new(json, item);
    }
    return json;
}

json_t *time_tables_json(const SampledProfile *sampled, uint64_t top)
{
    const SampledProgram *first = sampled->programs->pdata[0];
    return json_pack("{sf sf so so so so so}", "seconds", sampled->seconds, "seconds_per_sample",
                     first->period, "calls", json_count(sampled->calls), "programs",
                     programs_json(sampled), "labels", labels_json(sampled), "functions",
                     functions_json(sampled, top), "lines", lines_json(sampled, top));
}

#define TIME_COLUMNS ">SECONDS=seconds\t>SHARE=share\t"
#define FUNCTION_COLUMNS TIME_COLUMNS ">CALLS=calls\t>RECURSIVE=recursive_calls\t"
#define NAME_COLUMNS "WHERE=place\tFUNCTION=function"

void time_tables_print(const json_t *tables, uint64_t top)
{
    const json_t *programs = json_object_get(tables, "programs");
    const json_t *labels = json_object_get(tables, "labels");
    const json_t *first = json_array_get(programs, 0);
    const bool several = json_array_size(programs) > 1;
    print_line("%.2f seconds were sampled, once every %g seconds, in the program's own code.",
               json_real_value(json_object_get(tables, "seconds")),
               json_real_value(json_object_get(tables, "seconds_per_sample")));
    if (several || json_count_at(first, "runs"))
        report_list("Programs", programs, 0, TIME_COLUMNS ">RUNS=runs\tPROGRAM=program");
    g_autoptr(json_t) slowest = report_first_rows(labels, top);
    if (json_array_size(labels) > 1)
        report_list("Labels", slowest, json_array_size(labels),
                    TIME_COLUMNS ">RUNS=runs\tLABEL=label");
    report_list("Functions that took the most time", json_object_get(tables, "functions"), 0,
                several ? FUNCTION_COLUMNS "PROGRAM=program\t" NAME_COLUMNS
                        : FUNCTION_COLUMNS NAME_COLUMNS);
    report_list("Lines that took the most time", json_object_get(tables, "lines"), 0,
                TIME_COLUMNS NAME_COLUMNS);
    if (!several && json_flag_at(first, "has_names") && !json_flag_at(first, "has_lines"))
        print_line("For lines, compile with -g.");
}
