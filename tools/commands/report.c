#include "tools/cli/map_option.h"
#include "tools/cli/output.h"
#include "tools/commands/all.h"
#include "tools/profile/binaries.h"
#include "tools/report/baseline.h"
#include "tools/report/doubts.h"
#include "tools/report/formats.h"
#include "tools/report/html.h"
#include "tools/report/patch_lines.h"
#include "tools/report/summary.h"

#include <inttypes.h>

enum { EXIT_IN_DOUBT = 3 };

typedef struct {
    const Arguments *arguments;
    CoverageOptions options;
    SummaryRows rows;
    double least; // in percent; negative without a gate
} ReportRequest;

static bool is_dash(const Arguments *arguments, const char *option)
{
    return g_strcmp0(option_value(arguments, option), "-") == 0;
}

static int count_writers_to_stdout(const Arguments *arguments)
{
    return option_given(arguments, "json") + is_dash(arguments, "lcov") +
           is_dash(arguments, "cobertura");
}

static bool wants_only_pages(const Arguments *arguments)
{
    static const char *const others[] = {"lcov", "cobertura", "json",
                                         "diff", "baseline",  "fail-under"};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        if (option_given(arguments, others[i]))
            return false;
    return option_given(arguments, "html");
}

static int write_file(const Coverage *coverage, const char *path, ReportWriter *write_report)
{
    if (!path)
        return 0;
    g_auto(Sink) sink = {0};
    TRY(sink_open(&sink, path));
    write_report(coverage, &sink);
    return sink_close(&sink);
}

static int write_outputs(const ReportRequest *request, const Coverage *coverage)
{
    const Arguments *arguments = request->arguments;
    TRY(write_file(coverage, option_value(arguments, "lcov"),
                   option_given(arguments, "per-label") ? tracefile_write_by_label
                                                        : tracefile_write));
    TRY(write_file(coverage, option_value(arguments, "cobertura"), cobertura_write));
    if (option_given(arguments, "html"))
        TRY(html_write(coverage, option_value(arguments, "html")));
    TRY(write_file(coverage, option_given(arguments, "json") ? "-" : NULL, json_report_write));
    if (coverage->is_sampled)
        print_line("%.2f seconds were sampled; open %s/index.html to see where.", coverage->seconds,
                   option_value(arguments, "html"));
    else if (count_writers_to_stdout(arguments) == 0)
        summary_print(coverage, request->rows);
    return 0;
}

static int load(const char *name, const CoverageOptions *options, Coverage **coverage)
{
    g_autoptr(Profile) profile = NULL;
    TRY(profile_open(name, &profile));
    TRY(coverage_load(profile, options, coverage));
    // A report of all zeros is true, but its reader needs the likely cause.
    (void)profile_require_counts(profile);
    return 0;
}

static int compare_with_baseline(const char *name, CoverageOptions options, Coverage *coverage)
{
    options.root = coverage->root;
    options.is_baseline = true;
    options.by_label = false;
    g_autoptr(Coverage) baseline = NULL;
    TRY(load(name, &options, &baseline));
    doubts_tell(baseline, "in the baseline, ");
    coverage_compare(coverage, baseline);
    return 0;
}

static int judge(const ReportRequest *request, const Coverage *coverage, bool in_doubt)
{
    const Share lines = coverage->shares.of[POINT_LINE];
    if (request->least < 0)
        return EXIT_FINE;
    if (in_doubt) {
        say("the gate fails, since the counts are not all those of today's sources");
        return EXIT_IN_DOUBT;
    }
    if (!lines.found || reaches_percent(lines.hit, lines.found, request->least))
        return EXIT_FINE;
    say("the gate fails: %" PRIu64 " of %" PRIu64 " %s ran (%s), which is under %g%%", lines.hit,
        lines.found, coverage->is_of_patch ? "changed lines" : "lines", share_text(lines).text,
        request->least);
    return EXIT_BELOW;
}

// Returns -errno or the exit status.
static int report(ReportRequest request)
{
    const Arguments *arguments = request.arguments;
    g_autoptr(Patch) patch = NULL;
    g_autoptr(NotesIndex) notes = NULL;
    g_autoptr(Coverage) coverage = NULL;
    if (option_given(arguments, "diff"))
        TRY(patch_read(option_value(arguments, "diff"), &patch));
    if (patch && patch->files->len == 0)
        say("the patch is empty");
    TRY(notes_index_open(arguments, &notes));
    request.options.notes = notes;
    request.options.patch = patch;
    TRY(load(arguments->operands[0], &request.options, &coverage));
    if (option_given(arguments, "baseline"))
        TRY(compare_with_baseline(option_value(arguments, "baseline"), request.options, coverage));
    int status = patch ? coverage_limit_to_patch(coverage, &request.options, patch) : 0;
    if (status == 0)
        status = write_outputs(&request, coverage);
    fflush(stdout);
    const bool in_doubt = doubts_tell(coverage, "");
    return status < 0 ? status : judge(&request, coverage, in_doubt);
}

// NULL if the option was not given.
static GPtrArray *globs_of(const Arguments *arguments, const char *option)
{
    return option_given(arguments, option) ? option_values(arguments, option) : NULL;
}

static int run(const Arguments *arguments)
{
    const Command *command = arguments->command;
    g_autoptr(PathMap) map = map_option_read(arguments);
    if (!map)
        return EXIT_USAGE;
    g_autoptr(GPtrArray) labels = globs_of(arguments, "label");
    g_autoptr(GPtrArray) include = globs_of(arguments, "include");
    g_autoptr(GPtrArray) exclude = globs_of(arguments, "exclude");
    g_autoptr(GPtrArray) binaries = option_values(arguments, "binary");
    ReportRequest request = {
        arguments,
        {.binaries = binaries,
         .map = map,
         .root = option_value(arguments, "root"),
         .labels = labels,
         .include = include,
         .exclude = exclude,
         .by_label = option_given(arguments, "per-label") || option_given(arguments, "html"),
         .with_exceptions = option_given(arguments, "exception-branches"),
         .takes_samples = wants_only_pages(arguments),
         .unfiltered = option_given(arguments, "unfiltered")},
        .least = -1};
    if (!option_percent(arguments, "fail-under", &request.least))
        return EXIT_USAGE;
    const char *by = option_value(arguments, "by");
    request.rows = !by ? ROWS_AS_FITS : g_str_equal(by, "file") ? ROWS_BY_FILE : ROWS_BY_DIRECTORY;
    if (request.rows == ROWS_BY_DIRECTORY && !g_str_equal(by, "directory"))
        return usage_error(command, "--by takes 'file' or 'directory', not '%s'", by);
    if (option_given(arguments, "per-label") && !option_given(arguments, "lcov"))
        return usage_error(command, "--per-label needs --lcov FILE");
    if (count_writers_to_stdout(arguments) > 1)
        return usage_error(command, "only one report can go to standard output");
    if (is_dash(arguments, "diff") && g_str_equal(arguments->operands[0], "-"))
        return usage_error(command,
                           "the profile and the patch cannot both come from standard input");
    const int status = report(request);
    return status < 0 ? EXIT_FAILED : status;
}

const Command report_command = {
    .name = "report",
    .operands = "PROFILE",
    .fewest = 1,
    .most = 1,
    .summary = "report the coverage of lines, functions and branches",
    .details =
        "Prints a table, and writes the files asked for. It needs the .gcno files, but no gcov. "
        "For "
        ".profraw files it needs the programs, which a gcdafs directory knows and --binary names. "
        "A "
        "FILE of - is standard input or output.\n\n"
        "It covers the sources below the root: the git top level, or else the directory that the "
        "project's sources have in common. Code that never ran is included. A header or template "
        "counts once. Left out are build-system probes, branches for exceptions, and what the "
        "markers of lcov and gcovr exclude. The globs of --include and --exclude match paths from "
        "the root, and a directory stands for all below it.\n\n"
        "With --fail-under, the exit status is 4 if too few lines ran. It is 3 if the figures are "
        "in doubt: a label is stale, a source has changed since it was compiled, or counts "
        "lack their notes or program. A damaged file or patch always gives 1, and no report.",
    .options =
        (const Option[]){
            {"by", 0, "file|directory", "the rows of the table (default: files, if they are few)"},
            {"lcov", 0, "FILE", "write an lcov tracefile"},
            {"per-label", 0, NULL, "give the tracefile a section for each label"},
            {"cobertura", 0, "FILE", "write Cobertura XML"},
            {"html", 0, "DIR", "write pages for a browser, in place of earlier ones"},
            JSON_OPTION,
            {"diff", 0, "FILE", "only the lines that this patch adds or changes"},
            {"baseline", 0, "PROFILE", "list the lines gained and lost since this profile"},
            {"fail-under", 0, "PERCENT", "fail if a smaller share of the lines ran"},
            {"label", 0, "GLOB", "only the counts of these labels", ADDS_UP},
            {"include", 0, "GLOB", "only these sources", ADDS_UP},
            {"exclude", 0, "GLOB", "leave out these sources", ADDS_UP},
            {"root", 0, "DIR", "the directory of the project's sources"},
            {"map", 0, "OLD=NEW", "find the sources that were below OLD below NEW", ADDS_UP},
            {"exception-branches", 0, NULL, "also count the branches for exceptions"},
            {"unfiltered", 0, NULL, "count all that gcov does, and each instance of a template"},
            NOTES_OPTION,
            BINARY_OPTION,
            {0}},
    .run = run,
};
