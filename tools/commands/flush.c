#include "fs/service/client.h"
#include "tools/cli/output.h"
#include "tools/commands/all.h"

#include <inttypes.h>

static int run(const Arguments *arguments)
{
    const char *label = option_value(arguments, "as");
    if (label && !*label)
        return usage_error(arguments->command, "--as needs a label that is not empty");
    g_autoptr(json_t) result = NULL;
    if (client_request(arguments->operands[0], "flush",
                       json_pack("{so}", "label", json_exact(label)), &result) < 0)
        return EXIT_FAILED;
    const json_t *missed = json_object_get(result, "missed");
    size_t i;
    const json_t *process;
    json_array_foreach (missed, i, process)
        say("counts stay in %s, pid %" PRIu64 ": it %s", json_text_at(process, "command"),
            json_count_at(process, "pid"), json_text_at(process, "cause"));
    const uint64_t flushed = json_count_at(result, "flushed");
    print_answer(arguments, result, "flushed %" PRIu64 " process%s", flushed,
                 flushed == 1 ? "" : "es");
    return json_array_size(missed) ? EXIT_FAILED : EXIT_FINE;
}

const Command flush_command = {
    .name = "flush",
    .operands = "DIR",
    .fewest = 1,
    .most = 1,
    .summary = "take the counts of processes that are still running",
    .details =
        "Takes what each process under 'gcdafs run DIR' has counted since its last flush. The "
        "process is stopped for a moment, and then counts on from zero, so nothing is counted "
        "twice. You can call flush from inside that command or from another shell.\n\n"
        "A process that cannot be flushed keeps its counts. It is named, and the exit status is 1.",
    .options = (const Option[]){{"as", 0, "LABEL",
                                 "keep the counts under this label, not each process's own"},
                                JSON_OPTION,
                                {0}},
    .run = run,
};
