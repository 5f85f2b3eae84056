#include "tools/inspect/label_checks.h"

#include "fs/base/log.h"
#include "tools/cli/command_line.h"
#include "tools/inspect/label_loads.h"

#include <inttypes.h>

enum {
    // Compilers find hot code by comparing counts, so a label this far behind has little of it.
    DROWNING_RATIO = 20,
    ADVISED_WEIGHT_MAX = DROWNING_RATIO / 2,
    // Fewer counts than this are about what it takes a program to start and to stop.
    STRAY_ARCS = 100000,
    STRAY_MULTIPLIER = 100,
};

// A label competes only with those that the compiler sees beside it.
typedef struct {
    const LabelLoad *load;
    const LabelLoad *rival;  // the heaviest of those, where the policy does not balance them
    bool is_balanced;        // against a label that is no stray
    uint32_t drowns;         // so many others
    const LabelLoad *victim; // the heaviest of them
} Standing;

typedef struct {
    Standing *standings; // by label
    GPtrArray *present;
} Meeting;

static void note_present(const Build *build, const StoredTally *stored, uint64_t weight,
                         void *context)
{
    (void)build, (void)weight;
    const Meeting *meeting = context;
    g_ptr_array_add(meeting->present, &meeting->standings[stored->key.label]);
}

static const LabelLoad *heavier(const LabelLoad *a, const LabelLoad *b)
{
    return !a || (b && b->weighted > a->weighted) ? b : a;
}

static void compare_labels(const GPtrArray *present, bool is_balanced)
{
    const LabelLoad *heaviest = NULL;
    uint64_t most_arcs = 0;
    FOR_EACH (const Standing, standing, present) {
        heaviest = heavier(heaviest, standing->load);
        most_arcs = MAX(most_arcs, standing->load->arcs);
    }
    FOR_EACH (Standing, standing, present) {
        if (is_balanced)
            standing->is_balanced |= most_arcs >= STRAY_ARCS;
        else
            standing->rival = heavier(standing->rival, heaviest);
    }
}

// GCC judges each object by the runs that linked it. All modules share one index, and its
// threshold.
static void find_rivals(const Profile *profile, Standing *standings)
{
    g_autoptr(GPtrArray) in_object = g_ptr_array_new();
    g_autoptr(GPtrArray) in_modules = g_ptr_array_new();
    FOR_EACH (const ProfileEntry, entry, profile->entries) {
        if (!entry->object || !entry->has_counts)
            continue;
        const Choice choice = profile_choose(profile, entry);
        if (!layout_is_for_pgo(choice.build->layout))
            continue;
        const bool is_balanced = choice.rules.policy == POLICY_BALANCED;
        const bool is_module = choice.build->layout->dialect->format->has_modules;
        g_ptr_array_set_size(in_object, 0);
        choice_each_tally(
            &choice, note_present,
            &(Meeting){standings, is_module && !is_balanced ? in_modules : in_object});
        compare_labels(in_object, is_balanced);
    }
    compare_labels(in_modules, false);
}

// `glob` may be NULL. Returns NULL for a profile whose settings cannot be changed.
static GString *start_set_command(const Findings *findings, const char *glob)
{
    const char *directory = findings_directory(findings);
    if (!directory)
        return NULL;
    GString *command = g_string_new("gcdafs set");
    command_line_add(command, "%s", directory);
    if (glob)
        command_line_add(command, "--match=%s", glob);
    return command;
}

static void report_drowning(const Standing *standing, Findings *findings)
{
    g_autoptr(GString) command = start_set_command(findings, NULL);
    command_line_add(command, "policy=balanced");
    // Alone, that would let the short labels outvote the long one in the code that they share.
    const LabelLoad *load = standing->load;
    if (standing->drowns > 1 && load->weighted == load->arcs)
        command_line_add(command, WEIGHT_PREFIX "%s=%u", load->name,
                         MIN(standing->drowns, ADVISED_WEIGHT_MAX));
    g_autofree char *others =
        standing->drowns > 1 ? g_strdup_printf(", and drowns %u more label%s", standing->drowns - 1,
                                               plural(standing->drowns - 1))
                             : g_strdup("");
    findings_add_with(findings, FINDING_DROWNING_LABEL, command, standing->load->name,
                      "has %" PRIu64 " times the counts of %s%s",
                      standing->load->weighted / standing->victim->weighted, standing->victim->name,
                      others);
}

static void report_stray(const LabelLoad *load, Findings *findings)
{
    g_autoptr(GString) command = start_set_command(findings, NULL);
    command_line_add(command, WEIGHT_PREFIX "%s=0", load->name);
    findings_add_with(findings, FINDING_STRAY_LABEL, command, load->name,
                      "has only %" PRIu64 " counts, which are multiplied by %" PRIu64, load->arcs,
                      load->weighted / load->arcs);
}

static void check_shares(const Profile *profile, const GArray *loads, Findings *findings)
{
    const uint32_t count = labels_count(profile->viewpoint.labels);
    g_autofree Standing *standings = g_new0(Standing, count);
    for (guint i = 0; i < loads->len; i++)
        standings[g_array_index(loads, LabelLoad, i).id].load = &g_array_index(loads, LabelLoad, i);
    find_rivals(profile, standings);
    for (const Standing *standing = standings; standing < standings + count; standing++) {
        const LabelLoad *load = standing->load;
        if (!load || !load->weighted)
            continue;
        if (load->arcs < STRAY_ARCS) {
            if (standing->is_balanced && load->weighted / load->arcs >= STRAY_MULTIPLIER)
                report_stray(load, findings);
        } else if (standing->rival &&
                   standing->rival->weighted / load->weighted >= DROWNING_RATIO) {
            Standing *rival = &standings[standing->rival->id];
            rival->drowns++;
            rival->victim = heavier(rival->victim, load);
        }
    }
    for (const Standing *standing = standings; standing < standings + count; standing++)
        if (standing->drowns)
            report_drowning(standing, findings);
}

// A slip of the finger, or of the case, leaves the start and the end of a name as they were.
static bool is_misspelling(const char *typed, const char *label)
{
    enum { SLIP = 2, KEPT_LEAST = 3 };
    const size_t lengths[] = {strlen(typed), strlen(label)};
    const size_t shorter = MIN(lengths[0], lengths[1]);
    size_t start = 0;
    size_t end = 0;
    while (start < shorter && g_ascii_tolower(typed[start]) == g_ascii_tolower(label[start]))
        start++;
    while (start + end < shorter && g_ascii_tolower(typed[lengths[0] - end - 1]) ==
                                        g_ascii_tolower(label[lengths[1] - end - 1]))
        end++;
    return start + end >= KEPT_LEAST && start + end + SLIP >= MAX(lengths[0], lengths[1]);
}

typedef struct {
    const Profile *profile;
    const GArray *loads;
    Findings *findings;
} WeightSearch;

// NULL unless just one label without a weight can have been meant.
static const char *label_meant(const WeightSearch *search, const char *typed)
{
    const Rules all_weights = {.settings = search->profile->viewpoint.settings,
                               .weighted_sections = UINT64_MAX};
    const char *meant = NULL;
    for (guint i = 0; i < search->loads->len; i++) {
        const char *label = g_array_index(search->loads, LabelLoad, i).name;
        if (!is_misspelling(typed, label) || rules_weight(&all_weights, label) != 1)
            continue;
        if (meant)
            return NULL;
        meant = label;
    }
    return meant;
}

static bool has_label(const Profile *profile, const char *name)
{
    const LabelId label = labels_find(profile->viewpoint.labels, name);
    FOR_EACH (const ProfileEntry, entry, profile->entries)
        if (label != NO_LABEL && entry->object && object_has_label(entry->object, label))
            return true;
    return false;
}

static void check_weight(const char *glob, const char *key, const char *value, void *context)
{
    const WeightSearch *search = context;
    if (!g_str_has_prefix(key, WEIGHT_PREFIX))
        return;
    const char *typed = key + strlen(WEIGHT_PREFIX);
    if (has_label(search->profile, typed))
        return;
    const char *meant = label_meant(search, typed);
    g_autoptr(GString) command = start_set_command(search->findings, glob);
    command_line_add(command, "%s=", key);
    if (meant)
        command_line_add(command, WEIGHT_PREFIX "%s=%s", meant, value);
    findings_add_with(search->findings, FINDING_UNKNOWN_LABEL, command, typed,
                      "has the weight %s, but no run has that label%s%s", value,
                      meant ? "; there is " : "", meant ? meant : "");
}

void label_checks_run(const Profile *profile, Findings *findings)
{
    if (!profile->viewpoint.labels || profile->viewpoint.only_label != NO_LABEL)
        return;
    g_autoptr(GArray) loads = label_loads(profile);
    check_shares(profile, loads, findings);
    // A part of a profile may well lack a label.
    if (!profile->is_file && !*profile->prefix && loads->len)
        settings_each(profile->viewpoint.settings, check_weight,
                      &(WeightSearch){profile, loads, findings});
}
