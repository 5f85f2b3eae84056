#include "fs/control/client.h"
#include "tools/cli/output.h"
#include "tools/commands/all.h"

#include <inttypes.h>

static int run(const Arguments *arguments)
{
    const char *directory = arguments->operands[0];
    g_autoptr(json_t) result = NULL;
    if (client_request(directory, "reset",
                       json_pack("{so}", "label", json_exact(option_value(arguments, "label"))),
                       &result) < 0)
        return EXIT_FAILED;
    const uint64_t objects = json_count_at(result, "objects");
    if (option_given(arguments, "json"))
        print_json(result);
    else if (objects)
        print_line("Reset %" PRIu64 " object%s; 'gcdafs restore %s --undo' goes back.", objects,
                   plural(objects), directory);
    else
        print_line("There were no counts to reset.");
    return EXIT_FINE;
}

const Command reset_command = {
    "reset",
    "DIR",
    1,
    1,
    "drop all counts, or those of one label",
    "A snapshot is taken first, unless one holds them already. Deleting a .gcda file, as 'lcov -z' "
    "does, resets that object in the same way.",
    (const Option[]){{"label", 0, "LABEL", "only this label"}, JSON_OPTION, {0}},
    run,
};
