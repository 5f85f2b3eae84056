#include "fs/base/system.h"
#include "fs/control/settings_json.h"
#include "tools/cli/map_option.h"
#include "tools/cli/output.h"
#include "tools/cli/settings_options.h"
#include "tools/commands/all.h"
#include "tools/profile/merger.h"

#include <inttypes.h>

// A profile whose own name starts with a number and a comma is still that profile.
static bool parse_input(const Command *command, const char *operand, MergeInput *input)
{
    *input = (MergeInput){operand, 1};
    const size_t length = strspn(operand, "0123456789.-");
    if (length == 0 || operand[length] != ',' || g_file_test(operand, G_FILE_TEST_EXISTS))
        return true;
    g_autofree char *number = g_strndup(operand, length);
    guint64 weight;
    if (!g_ascii_string_to_unsigned(number, 10, 0, WEIGHT_MAX, &weight, NULL)) {
        usage_error(command, "a weight is a whole number up to %d, not '%s'; scale the others up",
                    WEIGHT_MAX, number);
        return false;
    }
    *input = (MergeInput){operand + length + 1, weight};
    return true;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const MergeInput *)a)->name, ((const MergeInput *)b)->name);
}

static void report(const MergeOutcome *outcome, const char *out, bool as_json)
{
    if (outcome->mapped)
        say("if the compiler is given the sources by other paths too, checksums change: then use "
            "'gcdafs carry'");
    if (as_json) {
        g_autoptr(json_t) json =
            json_pack("{so so so so so so}", "inputs", json_count(outcome->inputs), "files",
                      json_count(outcome->files), "objects", json_count(outcome->objects),
                      "skipped", json_count(outcome->skipped), "folded",
                      json_count(outcome->folded), "mapped", json_count(outcome->mapped));
        print_json(json);
        return;
    }
    print_line("Merged %" PRIu64 " file%s of %" PRIu64 " input%s into %" PRIu64 " object%s in %s.",
               outcome->files, plural(outcome->files), outcome->inputs, plural(outcome->inputs),
               outcome->objects, plural(outcome->objects), out);
    if (outcome->folded)
        print_line("%" PRIu64 " came from per-process directories.", outcome->folded);
    if (outcome->skipped)
        print_line("%" PRIu64 " could not be used.", outcome->skipped);
}

static int merge(const Arguments *arguments, const MergeInput *inputs, const MergeOptions *options)
{
    const char *out = option_value(arguments, "output");
    g_autoptr(ProfileWriter) writer = profile_writer_new(out);
    MergeOutcome outcome = {0};
    TRY(merger_run(inputs, (uint32_t)arguments->operand_count, options, writer, &outcome));
    if (option_given(arguments, "map") && !outcome.mapped && !outcome.sources_mapped)
        return fail(ENOENT,
                    "nothing was written: --map matches no object; 'gcdafs show' names them");
    TRY(profile_writer_commit(writer));
    report(&outcome, out, option_given(arguments, "json"));
    return 0;
}

static int run(const Arguments *arguments)
{
    const char *out = option_value(arguments, "output");
    if (!out || !*out)
        return usage_error(arguments->command, "merge needs -o OUT");
    const size_t count = (size_t)arguments->operand_count;
    g_autofree MergeInput *inputs = g_new(MergeInput, count);
    for (size_t i = 0; i < count; i++)
        if (!parse_input(arguments->command, arguments->operands[i], &inputs[i]))
            return EXIT_USAGE;
    qsort(inputs, count, sizeof *inputs, by_name); // so that the order typed makes no difference
    g_autoptr(PathMap) map = map_option_read(arguments);
    g_autoptr(Settings) settings = settings_new();
    g_autoptr(json_t) list = settings_typed(arguments, NULL, NULL);
    if (!map || !list || settings_apply_list(settings, list) < 0)
        return EXIT_USAGE;
    return exit_status(
        merge(arguments, inputs,
              &(MergeOptions){settings, list, map, option_given(arguments, "skip-bad"),
                              option_given(arguments, "no-fold")}));
}

const Command merge_command = {
    .name = "merge",
    .operands = "-o OUT [WEIGHT,]PROFILE...",
    .fewest = 1,
    .most = ANY_NUMBER,
    .summary = "add up any number of profiles into plain files",
    .details =
        "Writes the sum of the profiles to OUT, and copies their .gcno files along. Each profile's "
        "counts are multiplied by its WEIGHT, a whole number. For --policy, each PROFILE is one "
        "label, named as it was typed. Settings given here also apply among the labels inside a "
        "gcdafs directory.\n\n"
        "OUT may be one of the inputs. Its files are replaced, and it may hold no other counts. If "
        "its name ends in .gcda, single files of any names merge into that one file. If it ends in "
        ".profraw or .profdata, LLVM's profiles do. A directory gets a raw file for each of LLVM's "
        "modules, and default.profdata.\n\n"
        "The directories that -fprofile-dir=DIR/%p leaves for each process are folded into one. A "
        "tree that was built under several paths is matched by its code. --map rewrites the start "
        "of the paths of objects and sources. For PGO, use 'gcdafs carry' where the sources have "
        "moved, since that changes GCC's checksums.\n\n"
        "Two builds of an object are added if their object files have the same code. Without "
        "object files, builds with the same functions and counters are added, unless their .gcno "
        "files differ or two gcdafs directories saw different sources.\n\n"
        "If two builds cannot be added, or a file is damaged or of an unknown version, merge names "
        "it and fails with OUT untouched. --skip-bad instead leaves the file out, or keeps the "
        "build that the 'build' setting chooses.",
    .options = (const Option[]){OUTPUT_OPTION,
                                SETTINGS_OPTIONS,
                                MAP_OPTION,
                                {"skip-bad", 0, NULL, "leave out what cannot be merged"},
                                {"no-fold", 0, NULL, "keep directories that look like process ids"},
                                JSON_OPTION,
                                {0}},
    .run = run,
};
