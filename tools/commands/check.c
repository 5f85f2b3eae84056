#include "fs/base/system.h"
#include "merge/run_counts.h"
#include "tools/cli/output.h"
#include "tools/commands/all.h"
#include "tools/inspect/findings.h"
#include "tools/inspect/ranking.h"
#include "tools/inspect/store_checks.h"
#include "tools/profile/symbols.h"

#include <inttypes.h>

typedef struct {
    const Profile *profile;
    const NotesIndex *notes;
    Findings *findings;
    Readings readings;
    Survey *surveys; // for each entry; without a version if it has no readable counts
    atomic_uint without_notes;
} Checking;

static void checking_clear(Checking *checking)
{
    findings_free(checking->findings);
    readings_clear(&checking->readings);
    g_free(checking->surveys);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Checking, checking_clear)

static void check_builds(const Checking *checking, const ProfileEntry *entry)
{
    const Choice choice = profile_choose(checking->profile, entry);
    const Build *shown = choice.build;
    if (!shown) {
        if (entry->object->builds->len)
            findings_add(checking->findings, FINDING_RECOMPILED, entry->path,
                         "has not run since its code changed");
        return;
    }
    uint64_t shown_arcs = 0;
    uint64_t hidden_arcs = 0;
    const Build *rival = NULL;
    FOR_EACH (const Build, build, entry->object->builds) {
        const bool included = choice_includes(&choice, build);
        uint64_t *arcs = included ? &shown_arcs : &hidden_arcs;
        *arcs = count_add(*arcs, build_totals(build).arcs);
        if (!included && build->first_dump < shown->last_dump &&
            shown->first_dump < build->last_dump)
            rival = build;
    }
    if (hidden_arcs && !shown_arcs)
        findings_add(checking->findings, FINDING_HIDDEN_COUNTS, entry->path,
                     "is all zero, and hides another build with %" PRIu64 " counts", hidden_arcs);
    if (rival)
        findings_add(checking->findings, FINDING_ALTERNATING_BUILDS, entry->path,
                     "two builds ran by turns; the one shown has %" PRIu64
                     " runs, the other %" PRIu64,
                     build_totals(shown).runs, build_totals(rival).runs);
}

static void check_notes(const Checking *checking, const Reading *reading)
{
    const char *path = reading->entry->path;
    const bool own = reading->entry->has_notes;
    const Fit fit = own ? reading->own_fit : reading->fit;
    // The compiler takes no notice of notes, and the optimised build may have rewritten them.
    if (fit == FIT_EXACT || (!own && fit == FIT_NO_NOTES) ||
        layout_is_for_pgo(&reading->dump.layout))
        return;
    if (!own)
        findings_add(checking->findings,
                     fit == FIT_DAMAGED ? FINDING_DAMAGED_NOTES : FINDING_STAMP_MISMATCH, path,
                     "%s %s", reading->notes_path,
                     fit == FIT_DAMAGED ? "is damaged" : "is from another compilation");
    else if (fit <= FIT_DAMAGED)
        findings_add(checking->findings, FINDING_DAMAGED_NOTES, path,
                     "the .gcno file beside it is damaged or unreadable");
    else
        findings_add(checking->findings, FINDING_STAMP_MISMATCH, path,
                     "the .gcno file beside it is from another compilation, of %s",
                     fit == FIT_OTHER_CODE ? "other code" : "the same functions");
}

static void check_flow(const Checking *checking, Reading *reading)
{
    const Layout *layout = &reading->dump.layout;
    const NotesFunction *first = NULL;
    uint32_t count = 0;
    for (const Function *function = layout->functions;
         function < layout->functions + layout->function_count; function++) {
        const NotesFunction *named =
            dump_arcs(&reading->dump, function).counters ? reading_solve(reading, function) : NULL;
        if (named && flow_is_negative(&reading->flow) && count++ == 0)
            first = named;
    }
    if (!first)
        return;
    g_autofree char *name = symbol_demangle(first->name);
    findings_add(checking->findings, FINDING_NEGATIVE_FLOW, reading->entry->path,
                 "the counts of %u function%s imply a negative one, first in %s at %s:%u", count,
                 plural(count), name, first->source, first->line);
}

static void check_entry(uint32_t index, uint32_t worker, void *context)
{
    Checking *checking = context;
    const ProfileEntry *entry = checking->profile->entries->pdata[index];
    Reading *reading = &checking->readings.of[worker];
    if (entry->object)
        check_builds(checking, entry);
    if (!entry->has_counts)
        return;
    if (!reading_load(reading, checking->profile, entry)) {
        findings_add(checking->findings, FINDING_DAMAGED, entry->path, "%s", reading->problem);
        return;
    }
    Survey *survey = &checking->surveys[index];
    *survey = survey_dump(&reading->dump);
    if (survey->lossy_sites)
        findings_add(checking->findings, FINDING_LOSSY_VALUES, entry->path,
                     "%" PRIu64 " site%s saw more values than the file can list",
                     survey->lossy_sites, plural(survey->lossy_sites));
    reading_find_notes(reading, checking->notes);
    check_notes(checking, reading);
    // Clang's graphs have no arcs for calls that never return, so exit() alone upsets its flow.
    if (dialects[survey->dialect].clang)
        return;
    if (reading->fit >= FIT_OTHER_STAMP)
        check_flow(checking, reading);
    else
        checking->without_notes++;
}

static const char *path_at(const Checking *checking, uint32_t index)
{
    return ((const ProfileEntry *)checking->profile->entries->pdata[index])->path;
}

static void check_compilers(const Checking *checking)
{
    const uint32_t count = checking->profile->entries->len;
    g_autoptr(GHashTable) tallies = g_hash_table_new(g_int_hash, g_int_equal);
    const Survey *usual = NULL;
    guint most = 0;
    for (Survey *survey = checking->surveys; survey < checking->surveys + count; survey++) {
        const guint seen = GPOINTER_TO_UINT(g_hash_table_lookup(tallies, &survey->version)) + 1;
        g_hash_table_insert(tallies, &survey->version, GUINT_TO_POINTER(seen));
        if (survey->version && seen > most) {
            most = seen;
            usual = survey;
        }
    }
    for (uint32_t i = 0; usual && i < count; i++) {
        const Survey *survey = &checking->surveys[i];
        if (survey->version && survey->version != usual->version)
            findings_add(checking->findings, FINDING_MIXED_COMPILERS, path_at(checking, i),
                         "is from %s, but %u other%s from %s",
                         compiler_name(survey->dialect, survey->version).text, most,
                         most == 1 ? " is" : "s are",
                         compiler_name(usual->dialect, usual->version).text);
    }
}

static void check_runs(const Checking *checking)
{
    const uint32_t count = checking->profile->entries->len;
    g_autofree RunsVerdict *verdicts = g_new0(RunsVerdict, count + 1);
    const uint64_t usual = judge_run_counts(checking->surveys, count, verdicts);
    for (uint32_t i = 0; i < count; i++) {
        const Survey *survey = &checking->surveys[i];
        const bool all_zero = survey->version && survey->counters && !survey->arcs;
        const FindingSort fault = all_zero ? FINDING_WIPED : FINDING_WRONG_RUNS;
        if (verdicts[i] != RUNS_EXPLAINED)
            findings_add(
                checking->findings, verdicts[i] == RUNS_WRONG ? fault : FINDING_ODD_RUNS,
                path_at(checking, i), "%shas %" PRIu64 " run%s where the others have %" PRIu64,
                all_zero ? "is all zero, and " : "", survey->runs, plural(survey->runs), usual);
        else if (all_zero)
            findings_add(checking->findings, FINDING_ALL_ZERO, path_at(checking, i),
                         "none of its code ran in %" PRIu64 " run%s", survey->runs,
                         plural(survey->runs));
    }
}

static void report(Checking *checking, uint64_t objects, uint64_t top, bool as_json)
{
    const uint64_t faults = findings_faults(checking->findings);
    const uint64_t notes = findings_notes(checking->findings);
    if (as_json) {
        g_autoptr(json_t) json =
            json_pack("{so so so so so}", "objects", json_count(objects), "objects_without_notes",
                      json_count(checking->without_notes), "faults", json_count(faults), "notes",
                      json_count(notes), "findings", findings_json(checking->findings));
        print_json(json);
        return;
    }
    findings_print(checking->findings, top);
    print_line("%" PRIu64 " object%s: %" PRIu64 " fault%s, %" PRIu64 " note%s.", objects,
               plural(objects), faults, plural(faults), notes, plural(notes));
    if (checking->without_notes)
        print_line("The flow of %u was not checked, for want of .gcno files (-ftest-coverage, "
                   "--notes).",
                   checking->without_notes);
}

static int check(const Arguments *arguments, uint64_t top)
{
    g_autoptr(NotesIndex) notes = NULL;
    g_autoptr(Profile) profile = NULL;
    TRY(notes_index_open(arguments, &notes));
    TRY(profile_open(arguments->operands[0], &profile));
    g_auto(Checking) checking = {profile, notes, findings_new(),
                                 .surveys = g_new0(Survey, profile->entries->len + 1)};
    parallel_each("checking", profile->entries->len, check_entry, &checking);
    check_compilers(&checking);
    check_runs(&checking);
    TRY(store_checks_run(profile, checking.findings));

    const uint64_t objects = profile_count_objects(profile);
    if (objects == 0 && findings_faults(checking.findings) + findings_notes(checking.findings) == 0)
        return profile_require_counts(profile);
    report(&checking, objects, top, option_given(arguments, "json"));
    return findings_faults(checking.findings) ? -EINVAL : profile_require_counts(profile);
}

static int run(const Arguments *arguments)
{
    uint64_t top = TOP_DEFAULT;
    return option_number(arguments, "top", &top) ? exit_status(check(arguments, top)) : EXIT_USAGE;
}

const Command check_command = {
    .name = "check",
    .operands = "PROFILE",
    .fewest = 1,
    .most = 1,
    .summary = "find what is wrong with a profile",
    .details =
        "Each finding names the object, the cause and the remedy. The exit status is 1 if any is a "
        "fault, or if there are no counts at all. Notes are things that healthy profiles have "
        "too.\n\n"
        "Faults: a damaged file; an object that is all zero and has another run count than its "
        "program; any run count that no set of programs explains; mixed compilers; notes from "
        "another compilation; counts that imply a negative flow, as threads leave without "
        "-fprofile-update=atomic. The last takes GCC's notes.\n\n"
        "In a gcdafs directory also: an all-zero build that hides one with counts; two builds that "
        "take turns at one name; rejected dumps; and, while it is mounted, profiles that a "
        "compiler looked for under the wrong name, with the nearest that exists.\n\n"
        "Notes: objects that never ran, lossy value lists, run counts that a plugin would have. "
        "--json lists every finding, whatever --top says.",
    .options = (const Option[]){TOP_OPTION, NOTES_OPTION, JSON_OPTION, {0}},
    .run = run,
};
