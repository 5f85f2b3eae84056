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
    .summary = "add archives, directories or streams, counting no run twice",
    .details =
        "Labels, builds and notes come along; settings do not. The order makes no difference, and "
        "a shard that was imported before adds only its new runs. DIR may be mounted, and is made "
        "if it is missing.\n\n"
        "A plain directory counts as NAME, by default its absolute path, and replaces what was "
        "last imported under that name.\n\n"
        "Shards that were built or run under other paths are joined by their code, and get one set "
        "of source paths. --map is for what stays ambiguous. If a shard's counts stay out of view "
        "because its code is another, the exit status is 1, unless DIR has the newer build and "
        "'gcdafs stale' names the labels.\n\n"
        "A stream from -fprofile-info-section, which is '-' on standard input, adds its counts "
        "unless the same bytes were imported under the same label. With --as it replaces, like a "
        "directory. --label puts plain files and streams under a label; what they replace is what "
        "came under that label.\n\n"
        "Counts that a reset of DIR has dropped stay out, unless --revive is given. A PROFILE "
        "with a file that is damaged or of an unknown version is named and adds nothing;"
        " the others are imported, and the exit status is 1.",
    .options = (const Option[]){AS_OPTION,
                                {"label", 0, "LABEL",
                                 "the label for plain files and streams, such as a device"},
                                MAP_OPTION,
                                REVIVE_OPTION,
                                JSON_OPTION,
                                {0}},
    .run = run,
};
