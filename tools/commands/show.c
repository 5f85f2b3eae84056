#include "fs/base/system.h"
#include "merge/counts/compare.h"
#include "merge/counts/survey.h"
#include "tools/cli/report.h"
#include "tools/commands/all.h"
#include "tools/inspect/label_loads.h"
#include "tools/inspect/ranking.h"
#include "tools/inspect/records.h"
#include "tools/profile/by_products.h"
#include "tools/samples/time_tables.h"

#include <inttypes.h>

typedef struct {
    const Profile *profile;
    const NotesIndex *notes;
    Readings readings;
    CountsSurvey *surveys; // for each entry; without a compiler if it has no readable counts
    Ranking objects, functions;
    CountsSurvey total;
    atomic_uint damaged, unknown;
} Showing;

static void showing_clear(Showing *showing)
{
    readings_clear(&showing->readings);
    ranking_clear(&showing->objects);
    ranking_clear(&showing->functions);
    g_free(showing->surveys);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Showing, showing_clear)

// Code that never ran belongs in the shares too.
static CountsSurvey survey_notes(Reading *reading)
{
    CountsSurvey survey = {0};
    const Notes *notes = reading_find_notes(reading, NULL);
    for (; notes && survey.functions < notes->functions->len; survey.functions++)
        if (flow_build(&reading->flow, notes,
                       &g_array_index(notes->functions, NotesFunction, survey.functions)))
            survey.counters += reading->flow.graph.counter_count;
    return survey;
}

static void survey_entry(uint32_t index, uint32_t worker, void *context)
{
    Showing *showing = context;
    const ProfileEntry *entry = showing->profile->entries->pdata[index];
    Reading *reading = &showing->readings.of[worker];
    if (!entry->has_counts && entry_is_by_product(showing->profile, entry))
        return;
    if (!reading_load(reading, showing->profile, entry)) {
        reading_complain(reading);
        ++*(reading->is_of_unknown_version ? &showing->unknown : &showing->damaged);
        return;
    }
    const Counts *counts = &reading->counts;
    showing->surveys[index] = entry->has_counts ? survey_counts(counts) : survey_notes(reading);
    if (!counts->arcs)
        return;
    ranking_offer(&showing->objects, (Ranked){(double)counts->arcs,
                                              showing->profile,
                                              entry,
                                              WHOLE_OBJECT,
                                              {counts->arcs, counts->runs}});
    for (uint32_t f = 0; f < counts->layout.function_count; f++) {
        const uint64_t arcs = arcs_sum(counts_arcs(counts, &counts->layout.functions[f]));
        if (arcs)
            ranking_offer(&showing->functions,
                          (Ranked){(double)arcs, showing->profile, entry, f, {arcs}});
    }
}

static json_t *add_up(Showing *showing)
{
    CountsSurvey *total = &showing->total;
    json_t *compilers = json_array();
    g_autoptr(GHashTable) versions = g_hash_table_new(g_int64_hash, g_int64_equal);
    uint64_t objects = 0;
    uint64_t reached = 0;
    uint64_t fewest_runs = COUNT_MAX;
    for (guint i = 0; i < showing->profile->entries->len; i++) {
        CountsSurvey *survey = &showing->surveys[i];
        objects += survey->compiler || survey->functions;
        reached += survey->arcs != 0;
        total->arcs = count_add(total->arcs, survey->arcs);
        total->functions += survey->functions;
        total->functions_reached += survey->functions_reached;
        total->counters += survey->counters;
        total->counters_reached += survey->counters_reached;
        if (!survey->compiler)
            continue;
        total->runs = MAX(total->runs, survey->runs);
        fewest_runs = MIN(fewest_runs, survey->runs);
        if (g_hash_table_add(versions, &survey->compiler))
            json_array_append_new(compilers,
                                  json_text(compiler_name(survey->dialect, survey->version).text));
    }
    return json_pack(
        "{so so so so so so so so so so si si}", "compilers", compilers, "runs",
        json_count(total->runs), "fewest_runs", json_count(MIN(fewest_runs, total->runs)),
        "objects", json_count(objects), "objects_reached", json_count(reached), "functions",
        json_count(total->functions), "functions_reached", json_count(total->functions_reached),
        "counters", json_count(total->counters), "counters_reached",
        json_count(total->counters_reached), "count", json_count(total->arcs), "damaged",
        (int)showing->damaged, "unknown_version", (int)showing->unknown);
}

static void describe_heat(json_t *row, const Ranked *item, const void *context)
{
    const CountsSurvey *total = context;
    json_object_set_new(row, "count", json_count(item->counts[0]));
    json_object_set_new(row, "share", json_real(share_of(item->counts[0], total->arcs)));
    if (item->function == WHOLE_OBJECT)
        json_object_set_new(row, "runs", json_count(item->counts[1]));
}

static void add_reached(Table *table, const json_t *json, const char *what)
{
    g_autofree char *key = g_strconcat(what, "_reached", NULL);
    const uint64_t reached = json_count_at(json, key);
    const uint64_t all = json_count_at(json, what);
    table_cell(table, "%s", what);
    table_cell(table, "%" PRIu64 " of %" PRIu64 " reached (%s)", reached, all,
               percent_text(share_of(reached, all)).text);
}

static void print_summary(const json_t *json, uint64_t top)
{
    g_autoptr(Table) table = table_new("\t");
    g_autofree char *compilers = report_join(json_object_get(json, "compilers"));
    table_cell(table, "compiler");
    table_cell(table, "%s", compilers);
    table_cell(table, "runs");
    if (json_count_at(json, "fewest_runs") == json_count_at(json, "runs"))
        table_cell(table, "%" PRIu64, json_count_at(json, "runs"));
    else
        table_cell(table, "%" PRIu64 " to %" PRIu64 ", by object",
                   json_count_at(json, "fewest_runs"), json_count_at(json, "runs"));
    add_reached(table, json, "objects");
    add_reached(table, json, "functions");
    add_reached(table, json, "counters");
    table_print(table);

    label_loads_print(json_object_get(json, "labels"), top);
    if (!json_object_get(json, "file"))
        report_list("Hottest objects", json_object_get(json, "hottest_objects"), 0,
                    ">COUNT=count\t>SHARE=share\t>RUNS=runs\tOBJECT=object");
    report_list("Hottest functions", json_object_get(json, "hottest_functions"), 0,
                ">COUNT=count\t>SHARE=share\t>CALLS=calls\tWHERE=place\tFUNCTION=function");
    const json_t *hottest = json_array_get(json_object_get(json, "hottest_functions"), 0);
    if (hottest && !function_json_has_name(hottest))
        print_line("For the names of functions, give the program with --binary. It must not be "
                   "stripped.");
    if (json_object_get(json, "file"))
        records_print(json_object_get(json, "file"));
    if (json_object_get(json, "samples")) {
        putchar('\n');
        time_tables_print(json_object_get(json, "samples"), top);
    }
}

static int show(const Arguments *arguments, uint64_t top)
{
    g_autoptr(NotesIndex) notes = NULL;
    g_autoptr(Profile) profile = NULL;
    TRY(notes_index_open(arguments, &notes));
    TRY(profile_open_counts(arguments->operands[0], &profile));
    g_auto(Showing) showing = {profile, notes,
                               .surveys = g_new0(CountsSurvey, profile->entries->len)};
    ranking_init(&showing.objects, top);
    ranking_init(&showing.functions, top);
    parallel_each("reading", profile->entries->len, survey_entry, &showing);
    const uint32_t left_out = showing.damaged + showing.unknown;
    if (left_out == profile->entries->len)
        return -EINVAL;

    g_autoptr(GPtrArray) binaries = option_values(arguments, "binary");
    g_auto(SampledProfile) sampled = {0};
    TRY(sampled_profile_load(&sampled, profile, binaries));
    g_autoptr(json_t) json = add_up(&showing);
    if (sampled.programs->len)
        json_object_set_new(json, "samples", time_tables_json(&sampled, top));
    json_object_set_new(json, "labels", label_loads_json(profile));
    json_object_set_new(json, "hottest_objects",
                        ranking_json(&showing.objects, notes, describe_heat, &showing.total));
    json_object_set_new(json, "hottest_functions",
                        ranking_json(&showing.functions, notes, describe_heat, &showing.total));
    if (profile->is_file) {
        reading_find_notes(&showing.readings.of[0], notes);
        json_object_set_new(json, "file", records_json(&showing.readings.of[0]));
    }
    if (option_given(arguments, "json"))
        print_json(json);
    else if (sampled.is_whole)
        time_tables_print(json_object_get(json, "samples"), top);
    else
        print_summary(json, top);
    sampled_profile_tell(&sampled);
    return left_out ? -EINVAL : 0;
}

static int run(const Arguments *arguments)
{
    uint64_t top = TOP_DEFAULT;
    return option_number(arguments, "top", &top) ? exit_status(show(arguments, top)) : EXIT_USAGE;
}

const Command show_command = {
    .name = "show",
    .operands = "PROFILE",
    .fewest = 1,
    .most = 1,
    .summary = "sum up a profile, or print every record of one file",
    .details =
        "Prints the compiler, the runs, the labels, the share of objects, functions and arc "
        "counters that were reached, and the hottest objects and functions. COUNT is the sum of "
        "their arc counters. Code that has notes but never ran counts as not reached. An inline "
        "function counts in each object that has a copy of it; 'gcdafs report' counts it once. "
        "Where "
        "weights or a policy change the labels' shares, TIMES is each label's multiplier, and NEW "
        "SHARE its part of what is shown.\n\n"
        "For one .gcda file it also prints every record, whichever compiler wrote it. For a "
        "program that was built with -pg it prints the seconds and calls of its functions, and the "
        "seconds of its lines.\n\n"
        "Function names come from the programs that ran under run or on a mount, and otherwise "
        "from --binary. Names, source lines and calls also come from the notes: .gcno files in the "
        "profile, where the "
        "objects were compiled, or below --notes. -fprofile-generate writes them only with "
        "-ftest-coverage. A file that is damaged or of an unknown version is named and left out, "
        "and the exit status is 1.",
    .options = (const Option[]){TOP_OPTION, NOTES_OPTION, BINARY_OPTION, JSON_OPTION, {0}},
    .run = run,
};
