#include "tools/profile/merger.h"

#include "fs/base/system.h"
#include "merge/base/process_names.h"
#include "merge/model/balance.h"
#include "merge/model/combine.h"
#include "tools/cli/map_option.h"
#include "tools/profile/reading.h"

#include <stdatomic.h>

// One object of the result.
typedef struct {
    char *path;
    Combined *combined;
    GBytes *unrun_notes; // for code that no input has counts of
    GBytes *image;
    // Of the current input.
    GPtrArray *entries;
    Totals totals;
} MergedObject;

typedef struct {
    const MergeOptions *options;
    const char *only_path;
    MergeOutcome *outcome;
    GHashTable *by_path;
    GPtrArray *targets;
    Readings readings;
    atomic_uint_fast64_t files, damaged;
    Balance *balance;
    bool weighing; // the first of two passes, which only gathers totals for the balance
    // Of the current input.
    const MergeInput *input;
    LabelId label;
    const Profile *profile;
    GPtrArray *touched;
} Merger;

static void target_free(void *data)
{
    MergedObject *target = data;
    combined_free(target->combined);
    g_bytes_unref(target->unrun_notes);
    g_bytes_unref(target->image);
    g_ptr_array_unref(target->entries);
    g_free(target->path);
    g_free(target);
}

static void merger_clear(Merger *merger)
{
    g_hash_table_unref(merger->by_path);
    g_ptr_array_unref(merger->touched);
    g_ptr_array_unref(merger->targets);
    g_clear_pointer(&merger->balance, balance_free);
    readings_clear(&merger->readings);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Merger, merger_clear)

static MergedObject *target_at(Merger *merger, const char *path)
{
    MergedObject *target = g_hash_table_lookup(merger->by_path, path);
    if (!target) {
        target = g_new0(MergedObject, 1);
        target->path = g_strdup(path);
        target->combined = combined_new(settings_rules(merger->options->settings, path));
        target->entries = g_ptr_array_new();
        g_hash_table_insert(merger->by_path, target->path, target);
        g_ptr_array_add(merger->targets, target);
    }
    return target;
}

static bool is_all_numbered(const Profile *profile)
{
    FOR_EACH (const ProfileEntry, entry, profile->entries)
        if (!name_starts_with_process(entry->path))
            return false;
    return true;
}

static int assign_entries(Merger *merger)
{
    const bool all_numbered = is_all_numbered(merger->profile);
    FOR_EACH (ProfileEntry, entry, merger->profile->entries) {
        g_autofree char *folded = merger->options->keep_process_directories
                                      ? NULL
                                      : name_without_process(entry->path, all_numbered);
        const char *unmapped = folded ? folded : entry->path;
        g_autofree char *path = map_option_rename(merger->options->map, unmapped);
        if (!path)
            return -EINVAL;
        if (!merger->weighing && entry->has_counts) {
            merger->outcome->folded += folded != NULL;
            merger->outcome->mapped += !g_str_equal(path, unmapped);
        }
        MergedObject *target = target_at(
            merger, merger->only_path && merger->profile->is_file ? merger->only_path : path);
        if (target->entries->len == 0)
            g_ptr_array_add(merger->touched, target);
        g_ptr_array_add(target->entries, entry);
    }
    return 0;
}

static uint64_t weight_at(const Merger *merger, const MergedObject *target)
{
    const Rules *rules = &target->combined->rules;
    const uint64_t weight =
        count_times(merger->input->weight, rules_weight(rules, merger->input->name));
    if (rules->policy != POLICY_BALANCED || merger->weighing)
        return weight;
    return count_times(weight, balance_factor(merger->balance, merger->label));
}

// The entry's own notes, if they go with its counts and tell anything. The caller frees them.
static GBytes *notes_of(const Combined *combined, Reading *reading)
{
    g_autoptr(GBytes) file = NULL;
    if (!reading->entry->has_notes || !combined_wants_notes(combined, &reading->counts) ||
        profile_read_notes(reading->profile, reading->entry, &file) < 0)
        return NULL;
    if (combined_knows_notes(combined, &reading->counts, file))
        return g_steal_pointer(&file);
    reading_take_notes(reading, file);
    return reading->own_fit == FIT_EXACT ? g_steal_pointer(&file) : NULL;
}

// Only a store has seen the sources that its counts come from.
static uint64_t sources_of(const Reading *reading)
{
    return reading->entry->object
               ? profile_choose(reading->profile, reading->entry).build->notes.sources
               : 0;
}

static void add_reading(const Merger *merger, MergedObject *target, Reading *reading,
                        uint64_t weight)
{
    g_autoptr(GBytes) notes = notes_of(target->combined, reading);
    combined_add(target->combined,
                 &(Contribution){&reading->counts, notes, notes ? sources_of(reading) : 0,
                                 reading->time, merger->input->name, weight});
}

static void merge_target(uint32_t index, uint32_t worker, void *context)
{
    Merger *merger = context;
    MergedObject *target = merger->touched->pdata[index];
    Reading *reading = &merger->readings.of[worker];
    const uint64_t weight = weight_at(merger, target);
    target->totals = (Totals){0};
    FOR_EACH (const ProfileEntry, entry, target->entries) {
        const Counts *counts = &reading->counts;
        if (!entry->has_counts) {
            if (!target->unrun_notes)
                profile_read_notes(merger->profile, entry, &target->unrun_notes);
        } else if (!reading_load(reading, merger->profile, entry)) {
            if (!merger->weighing) {
                reading_complain(reading);
                merger->damaged++;
            }
        } else if (merger->weighing) {
            totals_add(&target->totals, (Totals){counts->runs, counts->sum_max, counts->arcs}, 1);
        } else if (weight) {
            add_reading(merger, target, reading, weight);
            merger->files++;
        }
    }
    combined_end_input(target->combined, weight);
}

static int merge_input(Merger *merger, bool show_progress)
{
    // The second pass says what is wrong.
    g_autoptr(GPtrArray) unsaid = g_ptr_array_new_with_free_func(g_free);
    GPtrArray *before = merger->weighing ? log_capture(unsaid) : NULL;
    g_autoptr(Profile) profile = NULL;
    const int status =
        profile_open_with(merger->input->name, merger->options->setting_list, &profile);
    if (merger->weighing)
        log_capture(before);
    if (status < 0) {
        merger->damaged += !merger->weighing;
        return 0;
    }
    merger->profile = profile;
    merger->outcome->inputs += !merger->weighing;
    TRY(assign_entries(merger));
    parallel_each(show_progress ? "merging objects" : NULL, merger->touched->len, merge_target,
                  merger);
    FOR_EACH (MergedObject, target, merger->touched) {
        const uint64_t weight = merger->weighing ? weight_at(merger, target) : 0;
        if (weight && target->combined->rules.policy == POLICY_BALANCED)
            balance_count_totals(merger->balance, target, merger->label, target->totals, weight);
        g_ptr_array_set_size(target->entries, 0);
    }
    g_ptr_array_set_size(merger->touched, 0);
    return 0;
}

static int merge_inputs(Merger *merger, const MergeInput *inputs, uint32_t count)
{
    g_auto(Progress) progress = {merger->weighing ? "weighing inputs" : "merging inputs"};
    for (merger->label = 0; merger->label < count; merger->label++) {
        progress_show(&progress, merger->label, count);
        merger->input = &inputs[merger->label];
        if (merger->input->weight)
            TRY(merge_input(merger, count == 1));
    }
    return 0;
}

// Returns how many builds are left out.
static uint64_t name_conflicts(const Merger *merger)
{
    uint64_t conflicts = 0;
    FOR_EACH (const MergedObject, target, merger->targets) {
        const Variant *kept = combined_choose(target->combined);
        FOR_EACH (const Variant, variant, target->combined->variants) {
            if (variant == kept)
                continue;
            say("%s: the build in %s (%s, stamp %08x) cannot be added to the one in %s (%s, stamp "
                "%08x)",
                target->path, variant->input,
                compiler_name(variant->layout->dialect, variant->layout->version).text,
                variant->stamp, kept->input,
                compiler_name(kept->layout->dialect, kept->layout->version).text, kept->stamp);
            conflicts++;
        }
    }
    if (conflicts && !merger->options->skip_bad)
        say("'gcdafs carry' moves counts from one build to another");
    return conflicts;
}

static void render_target(uint32_t index, uint32_t worker, void *context)
{
    (void)worker;
    MergedObject *target = ((const Merger *)context)->targets->pdata[index];
    Variant *variant = combined_choose(target->combined);
    if (variant)
        target->image = combined_render(target->combined, variant);
}

int merger_run(const MergeInput *inputs, uint32_t count, const MergeOptions *options,
               ProfileWriter *writer, MergeOutcome *outcome)
{
    g_auto(Merger) merger = {options,
                             profile_writer_only_path(writer),
                             outcome,
                             g_hash_table_new(g_str_hash, g_str_equal),
                             g_ptr_array_new_with_free_func(target_free),
                             .touched = g_ptr_array_new()};
    if (settings_use_balance(options->settings)) {
        merger.balance = balance_new(count);
        merger.weighing = true;
        TRY(merge_inputs(&merger, inputs, count));
        merger.weighing = false;
        balance_finish(merger.balance);
        outcome->balance_limited = balance_is_limited(merger.balance);
    }
    TRY(merge_inputs(&merger, inputs, count));
    outcome->files = merger.files;
    outcome->skipped = merger.damaged + name_conflicts(&merger);
    if (outcome->skipped && !options->skip_bad)
        return fail(EINVAL, "nothing was written; --skip-bad merges the rest");
    if (outcome->files == 0)
        return fail(ENOENT, "nothing was written: there are no counts to merge");

    parallel_each("rendering", merger.targets->len, render_target, &merger);
    FOR_EACH (const MergedObject, target, merger.targets) {
        const Variant *variant = combined_choose(target->combined);
        profile_writer_add(writer, target->path, target->image,
                           variant ? variant->notes : target->unrun_notes);
        outcome->objects += variant != NULL;
    }
    return 0;
}
