#include "fs/service/client.h"
#include "tools/cli/output.h"
#include "tools/commands/all.h"

static int run(const Arguments *arguments)
{
    g_autoptr(json_t) result = NULL;
    if (client_request(arguments->operands[0], "snapshot",
                       json_pack("{so sb}", "name", json_exact(arguments->operands[1]), "force",
                                 option_given(arguments, "force")),
                       &result) < 0)
        return EXIT_FAILED;
    print_answer(arguments, result, "%s", json_text_at(result, "name"));
    return EXIT_FINE;
}

const Command snapshot_command = {
    "snapshot",
    "DIR [NAME]",
    1,
    2,
    "freeze the profile as it is now",
    "Prints the name, which defaults to the date and time. The mount shows the snapshot as "
    "DIR/.snapshots/NAME, and commands take it as DIR@NAME. It survives a power loss, and stays "
    "until it is deleted or replaced by name. On the mount, 'mkdir DIR/.snapshots/NAME' does the "
    "same.",
    (const Option[]){
        {"force", 0, NULL, "replace the snapshot that has this name"}, JSON_OPTION, {0}},
    run,
};
