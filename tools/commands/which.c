#include "fs/base/system.h"
#include "merge/coverage/lines.h"
#include "tools/cli/report.h"
#include "tools/commands/all.h"
#include "tools/inspect/label_search.h"
#include "tools/inspect/stale_labels.h"

enum { EXIT_INCOMPLETE = 3 };

// Says why the answer may be incomplete, and returns whether it may.
static bool report_doubts(const json_t *answer)
{
    const uint32_t stale = (uint32_t)json_count_at(answer, "stale_labels");
    const json_t *edited = json_object_get(answer, "edited_sources");
    if (stale)
        say("%u label%s stale, and may be missing here; " STALE_REMEDY, stale,
            stale == 1 ? " is" : "s are");
    for (size_t i = 0; i < json_array_size(edited); i++)
        say("%s has changed since it was compiled; this answer is for the old text",
            json_string_value(json_array_get(edited, i)));
    return stale || json_array_size(edited);
}

// Returns -errno or the exit status.
static int search_and_print(const Arguments *arguments, CodeQuery query)
{
    g_autoptr(NotesIndex) notes = NULL;
    g_autoptr(Profile) profile = NULL;
    g_autoptr(json_t) answer = NULL;
    TRY(notes_index_open(arguments, &notes));
    TRY(profile_open(arguments->operands[0], &profile));
    if (profile->entries->len == 0)
        return profile_require_counts(profile);
    TRY(label_search(profile, notes, query, &answer));
    g_autoptr(GPtrArray) stale = stale_labels(profile);
    json_object_set_new(answer, "stale_labels", json_count(stale->len));

    const json_t *labels = json_object_get(answer, "labels");
    const bool several = json_array_size(json_object_get(answer, "functions")) > 1;
    if (option_given(arguments, "json"))
        print_json(answer);
    else if (json_array_size(labels) == 0)
        say("no label ran it");
    else if (query.line)
        report_list(NULL, labels, 0, ">COUNT=count\tLABEL=label");
    else
        report_list(NULL, labels, 0,
                    several ? ">CALLS=count\t>FUNCTIONS=functions\tLABEL=label"
                            : ">CALLS=count\tLABEL=label");
    return report_doubts(answer) ? EXIT_INCOMPLETE : EXIT_FINE;
}

static int which(const Arguments *arguments, CodeQuery query)
{
    const int status = search_and_print(arguments, query);
    return status < 0 ? EXIT_FAILED : status;
}

static int run(const Arguments *arguments)
{
    const char *subject = arguments->operands[1];
    CodeQuery query = {subject, option_value(arguments, "file"), ANY_LINE};
    if (!subject && !query.file)
        return usage_error(arguments->command, "which needs FUNCTION, FILE:LINE or --file SOURCE");
    const char *colon = subject ? strrchr(subject, ':') : NULL;
    if (!colon || !g_ascii_isdigit(colon[1]))
        return which(arguments, query);

    guint64 line;
    if (colon == subject || !g_ascii_string_to_unsigned(colon + 1, 10, 1, UINT32_MAX, &line, NULL))
        return usage_error(arguments->command, "'%s' is not FILE:LINE; lines start at 1", subject);
    if (query.file)
        return usage_error(arguments->command, "give FILE:LINE or --file, not both");
    g_autofree char *file = g_strndup(subject, (size_t)(colon - subject));
    return which(arguments, (CodeQuery){NULL, file, (uint32_t)line});
}

const Command which_command = {
    .name = "which",
    .operands = "PROFILE [FUNCTION|FILE:LINE]",
    .fewest = 1,
    .most = 2,
    .summary = "list the labels that ran a function, a file or a line",
    .details =
        "For FUNCTION it prints how often each label called it. FUNCTION is a glob. A C++ name may "
        "be given with or without its namespaces, template arguments and parameters: push, "
        "Stack::push and 'util::Stack<int>::push(const int &)' all work.\n\n"
        "For FILE:LINE it prints the count that gcov gives the line for each label alone. --file "
        "lists the labels that ran any code of a source or header, with the calls of the functions "
        "that hold it; with FUNCTION, it picks among functions of one name. A file may be named by "
        "the end of its path.\n\n"
        "Weights and the policy play no part. A plain directory has the one label 'default'. The "
        "command needs .gcno files, which -fprofile-generate writes only with -ftest-coverage. The "
        "exit status is 1 if there is no such code, and 0 if there is but no label ran it. It is 3 "
        "if the answer may be incomplete: some label is stale, or a source of that code has "
        "changed since it was compiled.",
    .options =
        (const Option[]){
            {"file", 0, "SOURCE", "the code from this file"}, NOTES_OPTION, JSON_OPTION, {0}},
    .run = run,
};
