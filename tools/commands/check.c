#include "fs/base/system.h"
#include "merge/base/names.h"
#include "merge/model/staleness.h"
#include "merge/model/wraps.h"
#include "tools/cli/output.h"
#include "tools/commands/all.h"
#include "tools/inspect/findings.h"
#include "tools/inspect/label_checks.h"
#include "tools/inspect/losses.h"
#include "tools/inspect/ranking.h"
#include "tools/inspect/stale_labels.h"
#include "tools/inspect/store_checks.h"
#include "tools/profile/symbols.h"

#include <inttypes.h>

typedef struct {
    const Profile *profile;
    const NotesIndex *notes;
    Findings *findings;
    Readings readings;
    CountsSurvey *surveys; // for each entry; without a compiler if it has no readable counts
    atomic_uint without_notes;
} Checking;

static void checking_clear(Checking *checking)
{
    findings_free(checking->findings);
    readings_clear(&checking->readings);
    g_free(checking->surveys);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Checking, checking_clear)

// Coverage is meant to leave out the counts of code that has changed since. Training is not. A flag
// or a macro changes the code too, so the same source is a fault only if it ran after the rebuild.
static bool is_left_by_edit(const Build *hidden, const Choice *choice)
{
    const Build *shown = choice->build;
    const bool same_source =
        hidden->notes.sources > SOURCES_UNSEEN && hidden->notes.sources == shown->notes.sources;
    const bool is_followed = choice_follows_code(choice) && choice->notes &&
                             codes_are_comparable(hidden->code, choice->code) &&
                             hidden->last_dump <= choice->notes->compiled + FILE_CLOCK_LAG;
    return !layout_is_for_pgo(shown->layout) && (!same_source || is_followed);
}

static void note_stale(const Choice *choice, const Build *build, LabelId label, void *labels)
{
    (void)build;
    if (choice->viewpoint.only_label == NO_LABEL || choice->viewpoint.only_label == label)
        g_hash_table_add(labels, GUINT_TO_POINTER(label));
}

static void check_staleness(const Checking *checking, const ProfileEntry *entry)
{
    const Choice choice = profile_choose(checking->profile, entry);
    g_autoptr(GHashTable) labels = g_hash_table_new(NULL, NULL);
    choice_each_stale_label(&choice, note_stale, labels);
    const guint count = g_hash_table_size(labels);
    if (count)
        findings_add(checking->findings, FINDING_STALE_LABELS, entry->path,
                     "has changed since %u label%s ran it", count, plural(count));
}

static uint64_t arcs_shown(const Choice *choice, const Build *build)
{
    uint64_t arcs = 0;
    FOR_EACH (const StoredTally, stored, build->tallies)
        if (choice_shows_label(choice, build, stored->key.label))
            arcs = count_add(arcs, build_tally_totals(build, stored).arcs);
    return arcs;
}

static void check_builds(const Checking *checking, const ProfileEntry *entry)
{
    Findings *findings = checking->findings;
    const Choice choice = profile_choose(checking->profile, entry);
    const Build *shown = choice.build;
    FOR_EACH (const Build, build, entry->object->builds)
        if (layout_is_for_pgo(build->layout))
            findings_are_for_pgo(findings);
    if (!shown) {
        if (object_count_builds(entry->object))
            findings_add(findings, FINDING_RECOMPILED, entry->path,
                         "has not run since its code changed");
        return;
    }
    uint64_t shown_arcs = 0;
    Totals hidden = {0};
    bool by_edits = true;
    const Build *rival = NULL;
    FOR_EACH (const Build, build, entry->object->builds) {
        shown_arcs = count_add(shown_arcs, arcs_shown(&choice, build));
        if (choice_adds(&choice, build) || build_only_marks_labels(build))
            continue;
        totals_add(&hidden, build_totals(build), 1);
        by_edits &= is_left_by_edit(build, &choice);
        if (build->first_dump < shown->last_dump && shown->first_dump < build->last_dump)
            rival = build;
    }
    if (hidden.arcs && !shown_arcs)
        findings_add(findings, by_edits ? FINDING_COUNTS_BEFORE_EDIT : FINDING_HIDDEN_COUNTS,
                     entry->path, "is all zero, and hides another build with %" PRIu64 " counts",
                     hidden.arcs);
    else if (hidden.arcs && !rival && layout_is_for_pgo(shown->layout))
        findings_add(findings, FINDING_ODD_RUNS, entry->path,
                     "leaves out %" PRIu64 " run%s of another build", hidden.runs,
                     plural(hidden.runs));
    if (rival)
        findings_add(
            findings,
            is_left_by_edit(rival, &choice) ? FINDING_EDIT_UNDONE : FINDING_ALTERNATING_BUILDS,
            entry->path,
            "two builds ran by turns; the one shown has %" PRIu64 " runs, the other %" PRIu64,
            build_totals(shown).runs, build_totals(rival).runs);
}

static void check_notes(const Checking *checking, const Reading *reading)
{
    const char *path = reading->entry->path;
    const bool own = reading->entry->has_notes;
    const Fit fit = own ? reading->own_fit : reading->fit;
    // The compiler takes no notice of notes, and the optimised build may have rewritten them.
    if (fit == FIT_EXACT || (!own && fit == FIT_NO_NOTES) ||
        layout_is_for_pgo(&reading->counts.layout))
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
    const Layout *layout = &reading->counts.layout;
    const NotesFunction *first = NULL;
    uint32_t count = 0;
    for (const Function *function = layout->functions;
         function < layout->functions + layout->function_count; function++) {
        const NotesFunction *named = counts_arcs(&reading->counts, function).counters
                                         ? reading_solve(reading, function)
                                         : NULL;
        if (named && flow_is_negative(&reading->flow) && count++ == 0)
            first = named;
    }
    if (!first)
        return;
    g_autofree char *name = symbol_demangle(first->name, first->source);
    // The compiler refuses such counts, but gcov reads them.
    findings_add(checking->findings,
                 layout_is_for_pgo(layout) ? FINDING_NEGATIVE_FLOW : FINDING_INEXACT_FLOW,
                 reading->entry->path,
                 "the counts of %u function%s imply a negative one, first in %s at %s:%u", count,
                 plural(count), name, first->source, first->line);
}

static void check_entry(uint32_t index, uint32_t worker, void *context)
{
    Checking *checking = context;
    const ProfileEntry *entry = checking->profile->entries->pdata[index];
    Reading *reading = &checking->readings.of[worker];
    if (entry->object) {
        check_builds(checking, entry);
        check_staleness(checking, entry);
    }
    if (!entry->has_counts)
        return;
    if (!reading_load(reading, checking->profile, entry)) {
        findings_add(checking->findings,
                     reading->is_of_unknown_version ? FINDING_UNKNOWN_VERSION : FINDING_DAMAGED,
                     entry->path, "%s", reading->problem);
        return;
    }
    CountsSurvey *survey = &checking->surveys[index];
    *survey = survey_counts(&reading->counts);
    if (survey->for_pgo)
        findings_are_for_pgo(checking->findings);
    if (survey->lossy_sites)
        findings_add(checking->findings, FINDING_LOSSY_VALUES, entry->path,
                     "%" PRIu64 " site%s saw more values than the file can list",
                     survey->lossy_sites, plural(survey->lossy_sites));
    reading_find_notes(reading, checking->notes);
    check_notes(checking, reading);
    if (!survey->dialect->flow_is_exact)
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

static char *directory_at(const Checking *checking, uint32_t index)
{
    g_autofree char *origin = name_origin(path_at(checking, index));
    return g_path_get_dirname(origin);
}

// The directories in which this compiler made objects.
static GHashTable *directories_of(const Checking *checking, uint64_t compiler)
{
    GHashTable *directories = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t i = 0; i < checking->profile->entries->len; i++)
        if (checking->surveys[i].compiler == compiler)
            g_hash_table_add(directories, directory_at(checking, i));
    return directories;
}

static bool is_of_format(const CountsSurvey *survey, const Format *format)
{
    return survey->compiler && survey->dialect->format == format;
}

// Files of different formats go to different tools, so only those of one format must agree.
static void check_compilers(const Checking *checking, const Format *format)
{
    const uint32_t count = checking->profile->entries->len;
    g_autoptr(GHashTable) objects = g_hash_table_new(g_int64_hash, g_int64_equal); // by compiler
    const CountsSurvey *usual = NULL;
    guint most = 0;
    for (CountsSurvey *survey = checking->surveys; survey < checking->surveys + count; survey++) {
        if (!is_of_format(survey, format))
            continue;
        const guint seen = GPOINTER_TO_UINT(g_hash_table_lookup(objects, &survey->compiler)) + 1;
        g_hash_table_insert(objects, &survey->compiler, GUINT_TO_POINTER(seen));
        if (seen > most) {
            most = seen;
            usual = survey;
        }
    }
    g_autoptr(GHashTable) directories = NULL;
    for (uint32_t i = 0; usual && i < count; i++) {
        const CountsSurvey *survey = &checking->surveys[i];
        if (!is_of_format(survey, format) || survey->compiler == usual->compiler)
            continue;
        if (!directories)
            directories = directories_of(checking, usual->compiler);
        g_autofree char *directory = directory_at(checking, i);
        findings_add(checking->findings,
                     g_hash_table_contains(directories, directory) ? FINDING_MIXED_COMPILERS
                                                                   : FINDING_OTHER_COMPILER,
                     path_at(checking, i), "is from %s, but %u other%s from %s",
                     compiler_name(survey->dialect, survey->version).text, most,
                     most == 1 ? " is" : "s are",
                     compiler_name(usual->dialect, usual->version).text);
    }
}

static void check_module_kinds(const Checking *checking)
{
    g_autoptr(GHashTable) firsts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t i = 0; i < checking->profile->entries->len; i++) {
        CountsSurvey *survey = &checking->surveys[i];
        if (!survey->compiler || !survey->dialect->format->has_modules)
            continue;
        g_autofree char *directory = g_path_get_dirname(path_at(checking, i));
        const CountsSurvey *first = g_hash_table_lookup(firsts, directory);
        if (!first)
            g_hash_table_insert(firsts, g_steal_pointer(&directory), survey);
        else if (!modules_are_of_one_kind(&(Layout){.version = first->version},
                                          &(Layout){.version = survey->version}))
            findings_add(checking->findings, FINDING_MIXED_KINDS, path_at(checking, i),
                         "is instrumented in another way than %s",
                         path_at(checking, (uint32_t)(first - checking->surveys)));
    }
}

static void check_sum_max(const Checking *checking)
{
    const CountsSurvey *capped = NULL;
    for (uint32_t i = 0; i < checking->profile->entries->len; i++) {
        const CountsSurvey *survey = &checking->surveys[i];
        if (!survey->for_pgo || !survey->sum_max)
            continue;
        const ProfileEntry *entry = checking->profile->entries->pdata[i];
        if (!entry->object &&
            sum_max_has_wrapped(survey->dialect, survey->sum_max, survey->hottest))
            findings_add(checking->findings, FINDING_WRAPPED, entry->path,
                         "has a count of %" PRIu64 ", but its sum_max is only %" PRIu64,
                         survey->hottest, survey->sum_max);
        else if (survey->hottest > survey->dialect->sum_max_limit &&
                 (!capped || survey->hottest > capped->hottest))
            capped = survey;
    }
    if (capped)
        findings_add(checking->findings, FINDING_CAPPED,
                     path_at(checking, (uint32_t)(capped - checking->surveys)),
                     "has a count of %" PRIu64 ", past the 32 bits of sum_max", capped->hottest);
}

static int check_runs(const Checking *checking)
{
    const uint32_t count = checking->profile->entries->len;
    g_autofree bool *lost = NULL;
    TRY(losses_find(checking->profile, checking->surveys, checking->findings, &lost));
    for (uint32_t i = 0; i < count; i++) {
        const CountsSurvey *survey = &checking->surveys[i];
        if (!lost[i] && survey_is_all_zero(survey))
            findings_add(checking->findings, FINDING_ALL_ZERO, path_at(checking, i),
                         "none of its code ran in %" PRIu64 " run%s", survey->runs,
                         plural(survey->runs));
    }
    return 0;
}

static void report(Checking *checking, uint64_t objects, uint64_t top, bool as_json)
{
    const uint64_t faults = findings_faults(checking->findings);
    const uint64_t remarks = findings_remarks(checking->findings);
    if (as_json) {
        g_autoptr(GPtrArray) stale = stale_labels(checking->profile);
        g_autoptr(json_t) json =
            json_pack("{so so so so so so}", "objects", json_count(objects), "stale_labels",
                      json_count(stale->len), "objects_without_notes",
                      json_count(checking->without_notes), "faults", json_count(faults), "notes",
                      json_count(remarks), "findings", findings_json(checking->findings));
        print_json(json);
        return;
    }
    findings_print(checking->findings, top);
    print_line("%" PRIu64 " object%s: %" PRIu64 " fault%s, %" PRIu64 " note%s.", objects,
               plural(objects), faults, plural(faults), remarks, plural(remarks));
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
    g_auto(Checking) checking = {profile, notes, findings_new(profile),
                                 .surveys = g_new0(CountsSurvey, profile->entries->len + 1)};
    parallel_each("checking", profile->entries->len, check_entry, &checking);
    for (size_t i = 0; format_at(i); i++)
        if (format_at(i)->names_compiler)
            check_compilers(&checking, format_at(i));
    check_module_kinds(&checking);
    check_sum_max(&checking);
    label_checks_run(profile, checking.findings);
    TRY(check_runs(&checking));
    TRY(store_checks_run(profile, checking.findings));

    const uint64_t objects = profile_count_objects(profile);
    if (objects == 0 &&
        findings_faults(checking.findings) + findings_remarks(checking.findings) == 0)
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
        "Each finding names the object or label, the cause and the remedy. Where a command is the "
        "remedy, it follows, ready to type. The exit status is 1 if "
        "any finding is a fault, or if there are no counts at all. The other findings, called "
        "notes, also occur in healthy profiles.\n\n"
        "Faults are certain: a damaged file; one of an unknown version, which cannot be "
        "checked; an object that has lost all its counts while "
        "its program kept the others; two compilers in one directory; notes from another "
        "compilation. For PGO, these are faults too: an object that has lost some runs; a sum_max "
        "that has wrapped in plain files; "
        "counts that imply a negative flow, as threads leave without "
        "-fprofile-update=atomic. Finding a negative flow needs GCC's .gcno files.\n\n"
        "In a gcdafs directory, so are: an all-zero build that hides one with counts, and "
        "two builds that take turns at one name, unless they are for coverage and an edit "
        "may lie between them; rejected dumps; and profiles that GCC "
        "looked for under the wrong name, in the mount, in its snapshots or under 'gcdafs run'.\n\n"
        "Notes: a label that drowns the others in a PGO profile, a tiny one that policy=balanced "
        "inflates, a weight for a label that does not exist, "
        "stale labels, objects that never ran, lossy value lists, and any of the "
        "above where it is harmless or not certain. --json lists every finding, whatever "
        "--top says.",
    .options = (const Option[]){TOP_OPTION, NOTES_OPTION, JSON_OPTION, {0}},
    .run = run,
};
