#include "fs/base/system.h"
#include "tools/cli/report.h"
#include "tools/commands/all.h"
#include "tools/inspect/comparison.h"
#include "tools/samples/time_changes.h"

#include <inttypes.h>

#define HEAT_COLUMNS ">COUNT A=count_a\t>COUNT B=count_b\t>SHARE A=share_a\t>SHARE B=share_b\t"
#define CALLS_COLUMNS ">CALLS A=calls_a\t>CALLS B=calls_b\t"

static const struct {
    const char *key, *title;
    bool by_calls;
} sorts[TREND_COUNT] = {
    [TREND_GAINED] = {"gained", "gained", false},
    [TREND_LOST] = {"lost", "lost", false},
    [TREND_HOTTER] = {"hotter", "hotter", false},
    [TREND_COLDER] = {"colder", "colder", false},
    [TREND_CALLS] = {"other_calls", "built differently, and called more or less often", true},
    [TREND_SAME_CALLS] = {"same_calls", "built differently, and called as often", true},
    [TREND_ONE_BUILD] = {"in_one_build", "that cannot be compared: only one build has them", false},
    [TREND_UNKNOWN] = {"without_notes",
                       "that cannot be compared: built differently, and without notes "
                       "(-ftest-coverage, --notes)",
                       false},
};

static void describe_heat(json_t *row, const Ranked *item, const void *context)
{
    const Comparison *comparison = context;
    json_object_del(row, "calls");
    json_object_update_new(row, json_pack("{so so sf sf}", "count_a", json_count(item->counts[0]),
                                          "count_b", json_count(item->counts[1]), "share_a",
                                          share_of(item->counts[0], comparison->arcs[0]), "share_b",
                                          share_of(item->counts[1], comparison->arcs[1])));
}

static void describe_calls(json_t *row, const Ranked *item, const void *context)
{
    (void)context;
    json_object_del(row, "calls");
    json_object_set_new(row, "calls_a", json_count(item->counts[0]));
    json_object_set_new(row, "calls_b", json_count(item->counts[1]));
}

static json_t *trends_json(const Comparison *comparison, Trends *trends, Trend end)
{
    json_t *json = json_object();
    for (Trend trend = 0; trend < end; trend++) {
        json_t *rows =
            ranking_json(&trends[trend].best, comparison->notes,
                         sorts[trend].by_calls ? describe_calls : describe_heat, comparison);
        json_object_set_new(
            json, sorts[trend].key,
            json_pack("{so so}", "total", json_count(trends[trend].count), "top", rows));
    }
    return json;
}

static json_t *differences_json(const Comparison *comparison)
{
    json_t *json = json_array();
    for (unsigned bit = 0; bit < DIFFERENCE_COUNT; bit++) {
        uint64_t count = 0;
        const char *first = NULL;
        for (uint32_t i = 0; i < comparison->object_count; i++)
            if (comparison->objects[i].differences >> bit & 1 && count++ == 0)
                first = comparison->objects[i].pair.entries[1]->path;
        if (count)
            json_array_append_new(json,
                                  json_pack("{ss so so}", "kind", difference_name(bit), "objects",
                                            json_count(count), "first", json_text(first)));
    }
    return json;
}

static void print_trends(const json_t *json, const char *subject, const char *name_columns)
{
    for (Trend trend = 0; trend < TREND_COUNT; trend++) {
        const json_t *trends = json_object_get(json, sorts[trend].key);
        g_autofree char *title = g_strdup_printf("%s %s", subject, sorts[trend].title);
        g_autofree char *columns =
            g_strconcat(sorts[trend].by_calls ? CALLS_COLUMNS : HEAT_COLUMNS, name_columns, NULL);
        report_list(title, json_object_get(trends, "top"), json_count_at(trends, "total"), columns);
    }
}

static void print_report(const Comparison *comparison, const json_t *json)
{
    if (comparison->equal) {
        print_line("The profiles are equal.");
        return;
    }
    g_autoptr(Table) table = table_new("\t>RUNS\t>COUNT\tPROFILE");
    for (int side = 0; side < 2; side++) {
        table_cell(table, "%c", "AB"[side]);
        table_cell(table, "%" PRIu64, comparison->runs[side]);
        table_cell(table, "%" PRIu64, comparison->arcs[side]);
        table_cell(table, "%s", comparison->profiles[side]->name);
    }
    table_print(table);
    const json_t *differences = json_object_get(json, "differences");
    const bool rebuilt =
        g_strcmp0(
            json_text_at(json_array_get(differences, json_array_size(differences) - 1), "kind"),
            difference_name(DIFFER_BUILD)) == 0;
    print_line("Overlap: %s%s", percent_text(comparison->overlap).text,
               rebuilt ? ", to which functions with another control flow add nothing" : "");
    report_list("What differs", differences, 0, "KIND=kind\t>OBJECTS=objects\tFIRST=first");
    print_trends(json_object_get(json, "objects"), "Objects", "OBJECT=object");
    print_trends(json_object_get(json, "functions"), "Functions", "WHERE=place\tFUNCTION=function");
}

// Where two files of --binary fit alike, the first is A's program and the last is B's.
static int load_samples(const Arguments *arguments, const Comparison *comparison, int side,
                        SampledProfile *sampled)
{
    g_autoptr(GPtrArray) given = option_values(arguments, "binary");
    g_autoptr(GPtrArray) binaries = g_ptr_array_new();
    FOR_EACH (char, path, given)
        g_ptr_array_insert(binaries, side ? 0 : -1, path);
    return sampled_profile_load(sampled, comparison->profiles[side], binaries);
}

static int diff(const Arguments *arguments, uint64_t top, bool *equal)
{
    g_autoptr(NotesIndex) notes = NULL;
    g_autoptr(Profile) a = NULL;
    g_autoptr(Profile) b = NULL;
    TRY(notes_index_open(arguments, &notes));
    TRY(profile_open(arguments->operands[0], &a));
    TRY(profile_open(arguments->operands[1], &b));
    g_auto(Comparison) comparison = {0};
    TRY(comparison_run(&comparison, a, b, notes, top));
    if (comparison.object_count == 0)
        return fail(ENOENT, "neither %s nor %s holds any .gcda files", a->name, b->name);
    g_autoptr(json_t) json = json_pack(
        "{sb sf so so so so so so so}", "equal", comparison.equal, "overlap", comparison.overlap,
        "runs_a", json_count(comparison.runs[0]), "runs_b", json_count(comparison.runs[1]),
        "count_a", json_count(comparison.arcs[0]), "count_b", json_count(comparison.arcs[1]),
        "differences", differences_json(&comparison), "objects",
        trends_json(&comparison, comparison.object_trends, TREND_CALLS), "functions",
        trends_json(&comparison, comparison.function_trends, TREND_COUNT));
    g_auto(SampledProfile) before = {0};
    g_auto(SampledProfile) after = {0};
    TRY(load_samples(arguments, &comparison, 0, &before));
    TRY(load_samples(arguments, &comparison, 1, &after));
    json_t *times = before.programs->len && after.programs->len
                        ? time_changes_json((const SampledProfile *const[]){&before, &after}, top)
                        : NULL;
    const bool only_times = before.is_whole && after.is_whole;
    if (times)
        json_object_set_new(json, "samples", times);
    if (only_times)
        json_object_set(json, "overlap", json_object_get(times, "overlap"));
    const bool as_json = option_given(arguments, "json");
    if (as_json)
        print_json(json);
    else if (!only_times || comparison.equal)
        print_report(&comparison, json);
    if (!as_json && times && !comparison.equal) {
        fputs(only_times ? "" : "\n", stdout);
        time_changes_print(times, (const char *const[]){a->name, b->name});
    }
    sampled_profile_tell(&before);
    sampled_profile_tell(&after);
    *equal = comparison.equal;
    return 0;
}

static int run(const Arguments *arguments)
{
    uint64_t top = TOP_DEFAULT;
    bool equal = false;
    if (!option_number(arguments, "top", &top))
        return EXIT_USAGE;
    return diff(arguments, top, &equal) == 0 && equal ? EXIT_FINE : EXIT_FAILED;
}

const Command diff_command = {
    .name = "diff",
    .operands = "PROFILE PROFILE",
    .fewest = 2,
    .most = 2,
    .summary = "compare two profiles",
    .details =
        "Lists which kinds of counters differ, and the objects and functions that the second "
        "profile (B) has gained or lost, or in which it is hotter or colder than the first (A): "
        "their count changed, and their share of all counts rose or fell.\n\n"
        "The overlap is gcov-tool's: each arc counter is taken as a share of its profile's total, "
        "and the smaller share of each pair is summed. 100% means the same proportions.\n\n"
        "Objects that were built differently, say with -O1 and -O3, are compared by function name "
        "and number of calls, which needs .gcno files for both. What cannot be compared is listed. "
        "If no object path is in both profiles, objects pair by the endings of their paths.\n\n"
        "Programs that were built with -pg are compared by the seconds and calls of each function, "
        "whatever their builds. A remark tells if a function was inlined or did not run, and if "
        "chance could explain the change.\n\n"
        "The exit status is 0 if the profiles are equal, apart from stamps and the order within "
        "value lists, and 1 if not.",
    .options = (const Option[]){TOP_OPTION, NOTES_OPTION, BINARY_OPTION, JSON_OPTION, {0}},
    .run = run,
};
