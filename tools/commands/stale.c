#include "tools/cli/label_lines.h"
#include "tools/cli/output.h"
#include "tools/commands/all.h"
#include "tools/inspect/edited_sources.h"
#include "tools/inspect/stale_labels.h"

// An empty list would otherwise pass for "nothing to run" before the rebuild.
static void tell_of_edits(const GPtrArray *edited)
{
    if (edited->len == 1)
        say("%s has changed since it was compiled; rebuild, and ask again",
            (const char *)edited->pdata[0]);
    else if (edited->len)
        say("%s and %u more source%s have changed since they were compiled; rebuild, and ask again",
            (const char *)edited->pdata[0], edited->len - 1, plural(edited->len - 1));
}

static int run(const Arguments *arguments)
{
    if (option_given(arguments, "json") && option_given(arguments, "null"))
        return usage_error(arguments->command, "give --json or --null, not both");
    g_autoptr(Profile) profile = NULL;
    if (profile_open(arguments->operands[0], &profile) < 0)
        return EXIT_FAILED;
    if (!profile->viewpoint.labels)
        return exit_status(fail(ENOENT,
                                "%s has no labels or earlier builds to go by; collect with "
                                "'gcdafs run' or a mount",
                                profile->name));
    g_autoptr(GPtrArray) edited = edited_sources_of(profile);
    tell_of_edits(edited);
    if (option_given(arguments, "json")) {
        g_autoptr(json_t) answer = json_pack("{so so}", "stale", stale_labels_explain(profile),
                                             "edited_sources", json_texts(edited));
        print_json(answer);
        return EXIT_FINE;
    }
    g_autoptr(GPtrArray) labels = stale_labels(profile);
    print_labels(arguments, labels);
    return EXIT_FINE;
}

const Command stale_command = {
    .name = "stale",
    .operands = "PROFILE",
    .fewest = 1,
    .most = 1,
    .summary = "list the tests that must run again after an edit and a rebuild",
    .details = "A label is stale if it ran a function that has changed since, or if its program "
               "links data that has changed. The other labels keep their counts, on the new line "
               "numbers. Rerun the stale ones under 'gcdafs run DIR --replace' to get the coverage "
               "of a clean run of everything.\n\n"
               "It prints one label per line, sorted, with control characters escaped. --json adds "
               "the reasons: the object, the kind of change, and the changed functions that the "
               "label ran. A source that was edited but not yet compiled is named on standard "
               "error. The exit status is 0 whether or not any label is stale.",
    .options = (const Option[]){NULL_OPTION, JSON_OPTION, {0}},
    .run = run,
};
