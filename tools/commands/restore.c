#include "fs/service/client.h"
#include "tools/cli/output.h"
#include "tools/commands/all.h"

static int run(const Arguments *arguments)
{
    const char *directory = arguments->operands[0];
    const char *name = arguments->operands[1];
    if ((name != NULL) == option_given(arguments, "undo"))
        return usage_error(arguments->command, "give either the name of a snapshot or --undo");
    g_autoptr(json_t) result = NULL;
    if (client_request(directory, "restore", json_pack("{so}", "name", json_exact(name)), &result) <
        0)
        return EXIT_FAILED;
    print_answer(arguments, result, "Restored %s; 'gcdafs restore %s --undo' goes back.",
                 json_text_at(result, "name"), shell_word(directory).text);
    return EXIT_FINE;
}

const Command restore_command = {
    "restore",
    "DIR [NAME]",
    1,
    2,
    "bring a snapshot back, with its labels and builds",
    "The counts that it replaces go into a snapshot first, so a restore can be undone. The "
    "settings stay as they are.",
    (const Option[]){
        {"undo", 0, NULL, "go back to before the last reset, replacement or restore"},
        JSON_OPTION,
        {0},
    },
    run,
};
