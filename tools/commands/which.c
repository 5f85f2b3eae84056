#include "fs/base/system.h"
#include "merge/coverage/lines.h"
#include "tools/affected/affected_labels.h"
#include "tools/cli/label_lines.h"
#include "tools/cli/report.h"
#include "tools/commands/all.h"
#include "tools/inspect/label_search.h"
#include "tools/inspect/mapped_sources.h"
#include "tools/inspect/stale_labels.h"
#include "tools/samples/time_search.h"

#include <inttypes.h>

enum { EXIT_INCOMPLETE = 3, REASONS_SHOWN = 10 };

// Says why the answer may be incomplete, and returns whether it may.
static bool report_doubts(const json_t *answer)
{
    const uint32_t stale = (uint32_t)json_count_at(answer, "stale_labels");
    const json_t *edited = json_object_get(answer, "edited_sources");
    const json_t *unmapped = json_object_get(answer, "unmapped_programs");
    if (stale)
        say("%u label%s stale, and may be missing here; " STALE_REMEDY, stale,
            stale == 1 ? " is" : "s are");
    for (size_t i = 0; i < json_array_size(edited); i++)
        say("%s has changed since it was compiled; this answer is for the old text",
            json_string_value(json_array_get(edited, i)));
    for (size_t i = 0; i < json_array_size(unmapped); i++)
        say("%s: " UNMAPPED_MEANING, json_string_value(json_array_get(unmapped, i)));
    return stale || json_array_size(edited) || json_array_size(unmapped);
}

static int open_inputs(const Arguments *arguments, NotesIndex **notes, Profile **profile)
{
    TRY(notes_index_open(arguments, notes));
    TRY(profile_open(arguments->operands[0], profile));
    return (*profile)->entries->len ? 0 : profile_require_counts(*profile);
}

static const char *columns_for(const GArray *queries, const json_t *answer)
{
    if (json_flag_at(answer, "sampled"))
        return ">SECONDS=seconds\t>CALLS=count\tLABEL=label";
    for (guint i = 0; i < queries->len; i++)
        if (g_array_index(queries, CodeQuery, i).line)
            return ">COUNT=count\tLABEL=label";
    const bool several = json_array_size(json_object_get(answer, "functions")) > 1;
    if (json_flag_at(answer, "calls_unknown"))
        return several ? ">COUNT=count\t>FUNCTIONS=functions\tLABEL=label"
                       : ">COUNT=count\tLABEL=label";
    return several ? ">CALLS=count\t>FUNCTIONS=functions\tLABEL=label"
                   : ">CALLS=count\tLABEL=label";
}

static int answer_queries(const Arguments *arguments, const GArray *queries)
{
    g_autoptr(NotesIndex) notes = NULL;
    g_autoptr(Profile) profile = NULL;
    g_autoptr(json_t) answer = NULL;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GPtrArray) binaries = option_values(arguments, "binary");
    if (open_inputs(arguments, &notes, &profile) < 0 ||
        (profile_is_sampled(profile)
             ? time_search(profile, binaries, queries, &answer, names)
             : label_search(profile, notes, binaries, queries, &answer, names)) < 0)
        return EXIT_FAILED;
    g_autoptr(GPtrArray) stale = stale_labels(profile);
    json_object_set_new(answer, "stale_labels", json_count(stale->len));
    g_ptr_array_sort(names, by_text);
    if (option_given(arguments, "json"))
        print_json(answer);
    else if (names->len == 0)
        say(json_flag_at(answer, "sampled") ? "no label has a sample or a call there"
                                            : "no label ran it");
    else if (option_given(arguments, "plain") || option_given(arguments, "null"))
        print_labels(arguments, names);
    else
        report_list(NULL, json_object_get(answer, "labels"), 0, columns_for(queries, answer));
    fflush(stdout);
    if (json_flag_at(answer, "inlined") && !option_given(arguments, "json"))
        say("it is inlined in places; the seconds include those, but the calls do not");
    return report_doubts(answer) ? EXIT_INCOMPLETE : EXIT_FINE;
}

static void say_reason(const json_t *row)
{
    const char *file = json_text_at(row, "file");
    const char *reach = json_text_at(row, "reach");
    const uint64_t line = json_count_at(row, "line");
    say("%s%s%.0" PRIu64 "%s%s%s", file ? file : "", line ? ":" : "", line, file ? ": " : "",
        json_text_at(row, "reason"),
        g_str_equal(reach, "function") ? "; so all labels that ran the function"
        : g_str_equal(reach, "file")   ? "; so all labels that ran the file"
        : g_str_equal(reach, "all")    ? "; so all labels"
                                       : "");
}

static void say_reasons(const AffectedLabels *labels)
{
    size_t index;
    size_t count = 0;
    const json_t *row;
    json_array_foreach (labels->reasons, index, row) {
        const char *reach = json_text_at(row, "reach");
        const bool is_news = labels->all
                                 ? g_str_equal(reach, "all")
                                 : !g_str_equal(reach, "none") && !g_str_equal(reach, "line");
        if (is_news && count++ < REASONS_SHOWN)
            say_reason(row);
    }
    if (count > REASONS_SHOWN)
        say("and %zu more reasons, which --json lists", count - REASONS_SHOWN);
    const guint total = labels->affected->len + labels->unaffected->len;
    say("the patch can affect %u of %u label%s", labels->affected->len, total, plural(total));
}

static json_t *labels_json(const GPtrArray *names)
{
    json_t *rows = json_array();
    FOR_EACH (const char, name, names)
        json_array_append_new(rows, json_pack("{so}", "label", json_text(name)));
    return rows;
}

static int answer_patch(const Arguments *arguments)
{
    g_autoptr(Patch) patch = NULL;
    g_autoptr(NotesIndex) notes = NULL;
    g_autoptr(Profile) profile = NULL;
    g_auto(AffectedLabels) labels = {0};
    TRY(patch_read(option_value(arguments, "diff"), &patch));
    TRY(open_inputs(arguments, &notes, &profile));
    TRY(affected_labels_find(&labels, profile, notes, patch));
    // Naming none would pass for an answer.
    if (labels.affected->len + labels.unaffected->len == 0)
        return fail(ENOENT, "%s has no counts; run the tests first", profile->name);
    if (option_given(arguments, "json")) {
        g_autoptr(json_t) answer =
            json_pack("{sb so so sO}", "all", labels.all, "labels", labels_json(labels.affected),
                      "unaffected", labels_json(labels.unaffected), "reasons", labels.reasons);
        print_json(answer);
        return 0;
    }
    print_labels(arguments,
                 option_given(arguments, "unaffected") ? labels.unaffected : labels.affected);
    if (patch->files->len)
        say_reasons(&labels);
    else
        say("the patch is empty");
    return 0;
}

static bool parse_line(const char *text, uint32_t *line)
{
    guint64 number = 0;
    const bool valid = g_ascii_string_to_unsigned(text, 10, 1, UINT32_MAX, &number, NULL);
    *line = (uint32_t)number;
    return valid;
}

// Takes FILE:LINE or FILE:FIRST-LAST apart in place.
static bool parse_place(char *text, CodeQuery *query)
{
    char *colon = strrchr(text, ':');
    char *dash = strchr(colon, '-');
    *colon = '\0';
    if (dash)
        *dash = '\0';
    *query = (CodeQuery){.file = text};
    return *text && parse_line(colon + 1, &query->line) &&
           parse_line(dash ? dash + 1 : colon + 1, &query->last_line) &&
           query->line <= query->last_line;
}

static int run_queries(const Arguments *arguments)
{
    g_autoptr(GPtrArray) files = option_values(arguments, "file");
    g_autoptr(GStringChunk) texts = g_string_chunk_new(256);
    g_autoptr(GArray) queries = g_array_new(FALSE, FALSE, sizeof(CodeQuery));
    if (arguments->operand_count > 1 && files->len > 1)
        return usage_error(arguments->command, "give one --file with FUNCTION");
    for (char **subject = arguments->operands + 1; *subject; subject++) {
        CodeQuery query = {*subject, files->len ? files->pdata[0] : NULL};
        const char *colon = strrchr(*subject, ':');
        if (colon && g_ascii_isdigit(colon[1]) &&
            !parse_place(g_string_chunk_insert(texts, *subject), &query))
            return usage_error(arguments->command,
                               "'%s' is not FILE:LINE or FILE:FIRST-LAST; lines start at 1",
                               *subject);
        if (query.line && files->len)
            return usage_error(arguments->command, "give FILE:LINE or --file, not both");
        g_array_append_val(queries, query);
    }
    for (guint i = 0; i < files->len && arguments->operand_count == 1; i++)
        g_array_append_val(queries, ((CodeQuery){.file = files->pdata[i]}));
    if (queries->len == 0)
        return usage_error(arguments->command,
                           "which needs FUNCTION, FILE:LINE, --file SOURCE or --diff FILE");
    return answer_queries(arguments, queries);
}

static int run(const Arguments *arguments)
{
    const bool has_patch = option_given(arguments, "diff");
    if (option_given(arguments, "json") &&
        (option_given(arguments, "plain") || option_given(arguments, "null")))
        return usage_error(arguments->command, "give --json without --plain and --null");
    if (has_patch && (arguments->operand_count > 1 || option_given(arguments, "file")))
        return usage_error(arguments->command, "give --diff without any other query");
    if (!has_patch && option_given(arguments, "unaffected"))
        return usage_error(arguments->command, "--unaffected needs --diff");
    return has_patch ? exit_status(answer_patch(arguments)) : run_queries(arguments);
}

const Command which_command = {
    .name = "which",
    .operands = "PROFILE [FUNCTION|FILE:LINE[-LINE]]...",
    .fewest = 1,
    .most = ANY_NUMBER,
    .summary = "list the labels that ran some code, or that a patch can affect",
    .details =
        "For FUNCTION it prints how often each label called it. FUNCTION is a glob. A C++ name may "
        "be given with or without its namespaces, template arguments and parameters: push, "
        "Stack::push and 'util::Stack<int>::push(const int &)' all work.\n\n"
        "For FILE:LINE it prints the count that gcov gives the line for each label alone. --file "
        "lists the labels that ran any code of a source or header, with the calls of the functions "
        "that hold it; with FUNCTION, it picks among functions of one name. A file may be named by "
        "the end of its path. With a range of lines or several queries, it lists the labels that "
        "ran any of them, and adds up the counts.\n\n"
        "For a program that was built with -pg, it prints the seconds that each label took "
        "there.\n\n"
        "Weights and the policy play no part. A plain directory has the one label 'default'. "
        "Places "
        "and calls need .gcno files, which -fprofile-generate writes only with -ftest-coverage. "
        "Without them, FUNCTION is found among the names from the programs that ran or from "
        "--binary, "
        "and COUNT is its largest counter. For "
        "a place in a source, .profraw files need their programs, as they do for report. The "
        "exit status is 1 if there is no such code, and 0 if there is but no label ran it. It is 3 "
        "if the answer may be incomplete: some label is stale, a program is missing, or a source "
        "of that code has "
        "changed since it was compiled.\n\n"
        "--diff takes the output of 'git diff' or 'diff -u', of at most 256 MiB, and prints the "
        "labels "
        "that it can affect, one per line. The patch need not be applied or built. Where it cannot "
        "know, as "
        "for a macro, a table, a build file or a new file, it names all labels and says why. It "
        "also names those that are stale or lost counts, so the exit status is 0 unless it fails. "
        "A new test has no label yet, so it is safest to skip what --unaffected prints, and to run "
        "the rest.",
    .options =
        (const Option[]){
            {"file", 0, "SOURCE", "the code from this file", ADDS_UP},
            {"diff", 0, "FILE", "the code that this patch changes; - is standard input"},
            {"unaffected", 0, NULL, "with --diff, print the labels that it cannot affect"},
            {"plain", 0, NULL, "print only the labels, one per line"},
            NULL_OPTION,
            NOTES_OPTION,
            BINARY_OPTION,
            JSON_OPTION,
            {0}},
    .run = run,
};
