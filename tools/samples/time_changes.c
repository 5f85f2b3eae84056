#include "tools/samples/time_changes.h"

#include "tools/cli/report.h"
#include "tools/samples/time_pairs.h"

#include <inttypes.h>
#include <math.h>

// Chance makes a larger difference than this many standard deviations about once in twenty times.
static const double DEVIATIONS = 2;

static double change_of(const PairedSide sides[2])
{
    return sides[1].seconds - sides[0].seconds;
}

static double change_of_calls(const PairedSide sides[2])
{
    return fabs((double)sides[1].calls - (double)sides[0].calls);
}

static int largest_change_first(gconstpointer a, gconstpointer b)
{
    const PairedSide *x = (*(const PairedFunction *const *)a)->sides;
    const PairedSide *y = (*(const PairedFunction *const *)b)->sides;
    const int order = COMPARE(fabs(change_of(y)), fabs(change_of(x)));
    return order ? order : COMPARE(change_of_calls(y), change_of_calls(x));
}

static json_t *times_json(const PairedSide sides[2])
{
    const double error = DEVIATIONS * sqrt(sides[0].variance + sides[1].variance);
    return json_pack("{sf sf sf sf sb}", "seconds_a", sides[0].seconds, "seconds_b",
                     sides[1].seconds, "seconds_change", change_of(sides), "seconds_error", error,
                     "within_error", fabs(change_of(sides)) <= error);
}

static void describe_side(json_t *row, const PairedSide *side, char letter)
{
    static const char *const states[PRESENCES] = {"unknown", "absent", "not run", "inlined", "ran"};
    g_autofree char *host = side->host ? routine_name(side->host) : NULL;
    const struct {
        const char *name;
        json_t *value;
    } fields[] = {{"calls", side->calls ? json_count(side->calls) : json_null()},
                  {"state", json_string(states[side->presence])},
                  {"inlined_into", json_text(host)}};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        g_autofree char *key = g_strdup_printf("%s_%c", fields[i].name, letter);
        json_object_set_new(row, key, fields[i].value);
    }
}

// NULL if there is nothing to say that the figures do not.
static char *remark_on(const PairedFunction *function, int side)
{
    static const char *const remarks[PRESENCES] = {[PRESENCE_UNKNOWN] = "inlined or not run in",
                                                   [PRESENCE_ABSENT] = "not in",
                                                   [PRESENCE_NOT_RUN] = "did not run in",
                                                   [PRESENCE_INLINED] = "inlined in",
                                                   [PRESENCE_RAN] = "partly inlined in"};
    const PairedSide *own = &function->sides[side];
    const bool is_plain =
        own->presence == PRESENCE_RAN && (!own->host || function->sides[!side].host ||
                                          function->sides[!side].presence != PRESENCE_RAN);
    // A section or a bare address is no function, and has no calls to tell that it ran.
    const bool is_function = function->program->has_names && *function->routine->symbol != '.';
    return is_plain || !is_function ? NULL
                                    : g_strdup_printf("%s %c", remarks[own->presence], "AB"[side]);
}

static json_t *function_json(const PairedFunction *function)
{
    json_t *row = routine_json(function->program, function->routine);
    json_object_update_new(row, times_json(function->sides));
    json_t *remarks = json_array();
    if (json_flag_at(row, "within_error") && change_of(function->sides) != 0)
        json_array_append_new(remarks, json_string("within error"));
    for (int side = 0; side < 2; side++) {
        describe_side(row, &function->sides[side], "ab"[side]);
        g_autofree char *remark = remark_on(function, side);
        if (remark)
            json_array_append_new(remarks, json_string(remark));
    }
    json_object_set_new(row, "remarks", remarks);
    return row;
}

// Each function's smaller share, summed. It is null if neither profile has any to share.
static json_t *overlap_json(const GPtrArray *functions, bool of_calls)
{
    double totals[2] = {0, 0};
    double overlap = 0;
    for (int pass = 0; pass < 2; pass++) {
        FOR_EACH (const PairedFunction, function, functions) {
            const PairedSide *sides = function->sides;
            const double a = of_calls ? (double)sides[0].calls : sides[0].seconds;
            const double b = of_calls ? (double)sides[1].calls : sides[1].seconds;
            // The calls of an inlined function are not counted, so they cannot be compared.
            if (of_calls && !sides[0].host != !sides[1].host)
                continue;
            totals[0] += pass ? 0 : a;
            totals[1] += pass ? 0 : b;
            overlap += pass && a > 0 && b > 0 ? MIN(a / totals[0], b / totals[1]) : 0;
        }
    }
    return totals[0] > 0 || totals[1] > 0 ? json_real(MIN(overlap, 1)) : json_null();
}

static double overlap_or_all(const json_t *overlap)
{
    return json_is_real(overlap) ? json_real_value(overlap) : 1;
}

json_t *time_changes_json(const SampledProfile *const profiles[2], uint64_t top)
{
    g_autoptr(GPtrArray) functions = time_pairs(profiles);
    g_ptr_array_sort(functions, largest_change_first);
    PairedSide totals[2] = {{.seconds = profiles[0]->seconds}, {.seconds = profiles[1]->seconds}};
    json_t *rows = json_array();
    uint64_t changed = 0;
    FOR_EACH (const PairedFunction, function, functions) {
        const PairedSide *sides = function->sides;
        totals[0].variance += sides[0].variance;
        totals[1].variance += sides[1].variance;
        if ((change_of(sides) != 0 || change_of_calls(sides) != 0) && changed++ < top)
            json_array_append_new(rows, function_json(function));
    }
    json_t *time = overlap_json(functions, false);
    json_t *calls = overlap_json(functions, true);
    json_t *json = times_json(totals);
    json_object_update_new(json, json_pack("{sf so so so so s{so so}}", "overlap",
                                           MIN(overlap_or_all(time), overlap_or_all(calls)),
                                           "time_overlap", time, "calls_overlap", calls, "runs_a",
                                           json_count(profiles[0]->runs), "runs_b",
                                           json_count(profiles[1]->runs), "functions", "total",
                                           json_count(changed), "top", rows));
    return json;
}

static double real_at(const json_t *json, const char *key)
{
    return json_real_value(json_object_get(json, key));
}

void time_changes_print(const json_t *changes, const char *const names[2])
{
    g_autoptr(Table) table = table_new("\t>RUNS\t>SECONDS\tPROFILE");
    for (int side = 0; side < 2; side++) {
        table_cell(table, "%c", "AB"[side]);
        const uint64_t runs = json_count_at(changes, side ? "runs_b" : "runs_a");
        table_cell(table, "%.0" PRIu64 "%s", runs, runs ? "" : "-");
        table_cell(table, "%.2f", real_at(changes, side ? "seconds_b" : "seconds_a"));
        table_cell(table, "%s", names[side]);
    }
    table_print(table);
    print_line("Change: %+.2f seconds, which is %s the sampling error of %.2f.",
               real_at(changes, "seconds_change"),
               json_flag_at(changes, "within_error") ? "within" : "more than",
               real_at(changes, "seconds_error"));
    const ShortText overlap = percent_text(real_at(changes, "overlap"));
    if (json_is_real(json_object_get(changes, "time_overlap")) &&
        json_is_real(json_object_get(changes, "calls_overlap")))
        print_line("Overlap: %s (%s of the time, %s of the calls)", overlap.text,
                   percent_text(real_at(changes, "time_overlap")).text,
                   percent_text(real_at(changes, "calls_overlap")).text);
    else
        print_line("Overlap: %s", overlap.text);
    const json_t *functions = json_object_get(changes, "functions");
    report_list("Functions whose time changed the most", json_object_get(functions, "top"),
                json_count_at(functions, "total"),
                ">SECONDS A=seconds_a\t>SECONDS B=seconds_b\t>CHANGE=seconds_change\t"
                ">ERROR=seconds_error\t>CALLS A=calls_a\t>CALLS B=calls_b\tREMARK=remarks\t"
                "WHERE=place\tFUNCTION=function");
}
