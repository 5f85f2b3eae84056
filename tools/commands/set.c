#include "fs/service/client.h"
#include "tools/cli/output.h"
#include "tools/cli/settings_options.h"
#include "tools/cli/status_text.h"
#include "tools/commands/all.h"

static int run(const Arguments *arguments)
{
    json_t *typed =
        settings_typed(arguments, option_value(arguments, "match"), arguments->operands + 1);
    if (!typed)
        return EXIT_USAGE;
    const bool only_asks = json_array_size(typed) == 0;
    g_autoptr(json_t) settings = NULL;
    if (client_request(arguments->operands[0], "set", json_pack("{so}", "settings", typed),
                       &settings) < 0)
        return EXIT_FAILED;
    if (option_given(arguments, "json"))
        print_json(settings);
    else if (only_asks)
        print_settings(settings);
    return EXIT_FINE;
}

const Command set_command = {
    "set",
    "DIR [KEY=VALUE...]",
    1,
    ANY_NUMBER,
    "change how runs are added up, or list the settings",
    "A setting also applies to earlier runs, and discards nothing. Settings are kept in the store "
    "and recorded with each snapshot. KEY= with no value brings back the default, which comes "
    "first here:\n\n"
    "  policy=sum           add every run, times its label's weight\n"
    "        =balanced      give each label about the same total\n"
    "        =peak          per function, the label that ran it most (for PGO)\n"
    "  weight.LABEL=1       a whole number; 0 leaves the label out\n"
    "  build=current        show the build whose notes are on disk, else the last\n"
    "       =oldest         show the first build\n"
    "       =busiest        show the build with the most counts\n"
    "  rebuild=auto         add builds of equal layout and unchanged source\n"
    "         =fresh        never add other builds\n"
    "         =add          always add builds of equal layout\n"
    "  reproducible=no|yes  drop what differs between equal runs\n"
    "  unfinished=exact     of processes that never dumped, show counts that are exact\n"
    "            =all       also those of crashes and kills in running code\n"
    "            =none      show only dumps and flushes\n"
    "  notes=BUILDDIR       look for .gcno files here, not where they were compiled\n"
    "  snapshot-every=5m    take a snapshot this often while data changes; 0: never\n"
    "  snapshot-keep=24     how many automatic snapshots stay\n\n"
    "The last three hold for the whole directory. With --match, the others hold only for some "
    "objects. GLOB is compared with the end of an object's .gcda path, starting at any directory, "
    "and # counts as /. Where several globs match, the last one wins.",
    (const Option[]){
        {"match", 0, "GLOB", "only for these objects"},
        CONFIG_OPTION,
        JSON_OPTION,
        {0},
    },
    run,
};
