#include "fs/service/client.h"
#include "tools/cli/output.h"
#include "tools/commands/all.h"

#include <inttypes.h>

static json_t *request_for(const Arguments *arguments)
{
    g_autoptr(GPtrArray) labels = option_values(arguments, "label");
    if (labels->len == 0)
        return NULL;
    json_t *list = json_array();
    FOR_EACH (const char, label, labels)
        json_array_append_new(list, json_exact(label));
    // An older daemon reads only "label", and would reset everything if that were missing.
    g_ptr_array_add(labels, NULL);
    g_autofree char *joined = g_strjoinv(", ", (char **)labels->pdata);
    return json_pack("{so so}", "labels", list, "label", json_exact(joined));
}

static int run(const Arguments *arguments)
{
    const char *directory = arguments->operands[0];
    g_autoptr(json_t) result = NULL;
    if (client_request(directory, "reset", request_for(arguments), &result) < 0)
        return EXIT_FAILED;
    const uint64_t objects = json_count_at(result, "objects");
    if (option_given(arguments, "json"))
        print_json(result);
    else if (objects)
        print_line("Reset %" PRIu64 " object%s; 'gcdafs restore %s --undo' goes back.", objects,
                   plural(objects), shell_word(directory).text);
    else
        print_line("There were no counts to reset.");
    return EXIT_FINE;
}

const Command reset_command = {
    "reset",
    "DIR",
    1,
    1,
    "drop all counts, or those of some labels",
    "A snapshot is taken first, so 'gcdafs restore DIR --undo' brings the counts back. Deleting a "
    ".gcda file, as 'lcov -z' does, drops the counts of that file in the same way.\n\n"
    "If a label is spelled exactly like GLOB, only that label is meant. If any GLOB matches no "
    "label, nothing is dropped.",
    (const Option[]){{"label", 0, "GLOB", "only the labels that match", ADDS_UP}, JSON_OPTION, {0}},
    run,
};
