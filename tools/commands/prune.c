#include "fs/service/client.h"
#include "tools/cli/output.h"
#include "tools/commands/all.h"

#include <inttypes.h>

static void print_result(const json_t *result, bool dry_run)
{
    const json_t *deleted = json_object_get(result, "deleted");
    const size_t count = json_array_size(deleted);
    for (size_t i = 0; i < count; i++)
        print_line("%s", json_string_value(json_array_get(deleted, i)));
    if (dry_run)
        print_line("Would delete %zu snapshot%s and keep %" PRIu64 ".", count, plural(count),
                   json_count_at(result, "kept"));
    else
        print_line("Deleted %zu snapshot%s, kept %" PRIu64 ", and freed %s.", count, plural(count),
                   json_count_at(result, "kept"),
                   size_text(json_count_at(result, "freed_bytes")).text);
}

static int run(const Arguments *arguments)
{
    const char *within = option_value(arguments, "keep-within");
    const bool has_rule = within || option_given(arguments, "keep-last");
    const bool dry_run = option_given(arguments, "dry-run");
    uint64_t last = 0;
    uint64_t seconds = 0;
    if (!option_number(arguments, "keep-last", &last))
        return EXIT_USAGE;
    if (within && !duration_parse(within, &seconds))
        return usage_error(arguments->command,
                           "--keep-within takes a time such as 90m, 12h or 7d, not '%s'", within);
    if (!has_rule && arguments->operand_count == 1)
        return usage_error(arguments->command,
                           "name snapshots to delete, or give --keep-last or --keep-within");

    json_t *names = json_array();
    for (char **name = arguments->operands + 1; *name; name++)
        json_array_append_new(names, json_exact(*name));
    json_t *request = json_pack("{so sb}", "names", names, "dry_run", dry_run);
    if (has_rule)
        json_object_set_new(
            request, "retention",
            json_pack("{so so}", "last", json_count(last), "within", json_count(seconds)));
    g_autoptr(json_t) result = NULL;
    const int error = client_request(arguments->operands[0], "prune", request, &result);
    if (!result)
        return EXIT_FAILED;
    if (option_given(arguments, "json"))
        print_json(result);
    else
        print_result(result, dry_run);
    return exit_status(error);
}

const Command prune_command = {
    "prune",
    "DIR [NAME...]",
    1,
    ANY_NUMBER,
    "delete snapshots, and free their space",
    "Deletes the snapshots that you name. With --keep-last or --keep-within, it also deletes every "
    "automatic snapshot that neither option keeps. A snapshot that a user took is deleted only by "
    "name, here or with 'rmdir DIR/.snapshots/NAME'.",
    (const Option[]){
        {"keep-last", 0, "N", "keep the newest N automatic snapshots"},
        {"keep-within", 0, "TIME", "keep those younger than this, such as 90m, 12h or 7d"},
        {"dry-run", 'n', NULL, "only say what would go"},
        JSON_OPTION,
        {0},
    },
    run,
};
