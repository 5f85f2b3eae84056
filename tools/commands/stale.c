#include "tools/cli/output.h"
#include "tools/commands/all.h"
#include "tools/inspect/stale_labels.h"

#include <stdio.h>

// A script would rerun a label of another name, so it is told.
static int print_lines(const GPtrArray *labels)
{
    uint32_t escaped = 0;
    FOR_EACH (const char, label, labels) {
        g_autofree char *shown = printable(label);
        escaped += !g_str_equal(shown, label);
        puts(shown);
    }
    if (escaped)
        say("%u label%s printed with escapes; --null prints the exact bytes", escaped,
            escaped == 1 ? " is" : "s are");
    return EXIT_FINE;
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
    if (option_given(arguments, "json")) {
        g_autoptr(json_t) answer = json_pack("{so}", "stale", stale_labels_explain(profile));
        print_json(answer);
        return EXIT_FINE;
    }
    g_autoptr(GPtrArray) labels = stale_labels(profile);
    if (!option_given(arguments, "null"))
        return print_lines(labels);
    FOR_EACH (const char, label, labels)
        fwrite(label, 1, strlen(label) + 1, stdout);
    return EXIT_FINE;
}

const Command stale_command = {
    .name = "stale",
    .operands = "PROFILE",
    .fewest = 1,
    .most = 1,
    .summary = "list the labels that must run again after a rebuild",
    .details =
        "A label is stale if it ran a function that has changed since, or links changed data. The "
        "other labels keep their counts, on the new line numbers. Rerun the stale ones with "
        "'gcdafs run DIR --replace' to get the coverage of a clean run of everything.\n\n"
        "It prints one label per line, sorted, with control characters escaped. --json adds why: "
        "the object, the kind of change, and the changed functions that the label ran. The exit "
        "status is 0 whether or not any is stale.",
    .options =
        (const Option[]){{"null", '0', NULL, "print exact bytes, with a NUL after each label"},
                         JSON_OPTION,
                         {0}},
    .run = run,
};
