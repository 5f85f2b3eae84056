#include "tools/cli/map_option.h"
#include "tools/commands/all.h"
#include "tools/shards/exporter.h"
#include "tools/shards/importer.h"

static int import(const Arguments *arguments)
{
    g_auto(Importer) importer = IMPORTER_INIT(arguments);
    // The first shard of a tree gives its objects their paths.
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (char **name = arguments->operands + 1; *name; name++)
        g_ptr_array_add(names, *name);
    g_ptr_array_sort(names, by_text);
    FOR_EACH (const char, name, names)
        TRY(importer_add_profile(&importer, name));
    return importer_finish(&importer);
}

static int run(const Arguments *arguments)
{
    if (option_given(arguments, "as") && arguments->operand_count > 2)
        return usage_error(arguments->command, "--as names one PROFILE, not several");
    const char *label = option_value(arguments, "label");
    if (label && (!*label || strlen(label) > LABEL_SIZE_MAX))
        return usage_error(arguments->command, "a label has 1 to %u bytes", LABEL_SIZE_MAX);
    g_autoptr(PathMap) map = map_option_read(arguments);
    return map ? exit_status(import(arguments)) : EXIT_USAGE;
}

const Command import_command = {
    .name = "import",
    .operands = "DIR PROFILE...",
    .fewest = 2,
    .most = ANY_NUMBER,
    .summary = "add the counts of other machines or devices, none of them twice",
    .details =
        "Adds each PROFILE to DIR, with its labels, builds and .gcno files, but not its settings. "
        "DIR may be mounted, and is made if it is missing. The order makes no difference. What "
        "importing the same thing again does depends on what it is:\n\n"
        "  an archive or a DIR     only its new runs are added\n"
        "  plain .gcda files       they replace what came from the same path or --as\n"
        "  a bare-metal stream     it is added, unless the same bytes came before;\n"
        "                          a log that has grown adds its new runs;\n"
        "                          with --as it replaces\n\n"
        "A stream is what a program built with -fprofile-info-section writes; '-' reads one from "
        "standard input. --label puts plain files and streams under a label, and they then replace "
        "only what came under that label.\n\n"
        "Counts from builds in other directories are matched by their code. Use --map where that "
        "is ambiguous. If some counts cannot be shown because they are of other code, the exit "
        "status is 1, unless DIR has the newer build and 'gcdafs stale' lists their labels.\n\n"
        "Counts that a reset of DIR has dropped stay out, unless you give --revive. A PROFILE with "
        "a file that is damaged or of an unknown version is named and adds nothing. The others are "
        "imported, and the exit status is 1.",
    .options = (const Option[]){AS_OPTION,
                                {"label", 0, "LABEL",
                                 "the label for plain files and streams, such as a device"},
                                NAMES_OPTION,
                                MAP_OPTION,
                                REVIVE_OPTION,
                                JSON_OPTION,
                                {0}},
    .run = run,
};
