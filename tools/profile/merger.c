#include "tools/profile/merger.h"

#include "fs/base/system.h"
#include "merge/base/process_names.h"
#include "merge/counts/survey.h"
#include "merge/coverage/checkouts.h"
#include "merge/coverage/placement.h"
#include "merge/model/balance.h"
#include "merge/model/combine.h"
#include "merge/model/staleness.h"
#include "merge/model/wraps.h"
#include "tools/cli/map_option.h"
#include "tools/profile/plain_code.h"
#include "tools/profile/reading.h"

#include <stdatomic.h>

// The files of one program have the same, which is how wraps.h tells them.
typedef struct {
    uint64_t runs, sum_max;
    bool has_wrapped; // as a counter of this very file shows
} FileRuns;

// One object of the result.
typedef struct {
    char *path;
    Combined *combined;
    GBytes *unrun_notes; // for code that no input has counts of
    GBytes *image;
    Module *module; // in place of the image
    // Of the input that named it; either may be NULL.
    GBytes *first_notes;
    char *first_notes_path;
    // Of the current input.
    GPtrArray *entries;
    GArray *runs; // of FileRuns, for each entry that is for PGO
    uint64_t arcs;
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
    g_clear_pointer(&target->module, module_free);
    g_ptr_array_unref(target->entries);
    g_array_unref(target->runs);
    g_bytes_unref(target->first_notes);
    g_free(target->first_notes_path);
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
        target->combined =
            combined_new(settings_rules(merger->options->settings, path), plain_code_describe);
        target->entries = g_ptr_array_new();
        target->runs = g_array_new(FALSE, FALSE, sizeof(FileRuns));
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

// After loading. Notes that lie elsewhere tell the code too, but are not merged.
static CodeClue clue_of(Reading *reading, bool has_own_notes)
{
    if (reading->entry->object)
        return (CodeClue){code_ref(profile_choose(reading->profile, reading->entry).code)};
    if (has_own_notes)
        return (CodeClue){.notes_path = profile_notes_on_disk(reading->profile, reading->entry)};
    if (!layout_is_for_pgo(&reading->counts.layout))
        reading_find_notes(reading, NULL);
    return (CodeClue){.notes_path = reading_notes_on_disk(reading)};
}

typedef struct {
    Merger *merger;
    GHashTable *entries; // by their mapped path
} Newcomers;

static Reading *load_newcomer(const Newcomers *newcomers, const char *path)
{
    Reading *reading = &newcomers->merger->readings.of[0];
    return reading_load(reading, newcomers->merger->profile,
                        g_hash_table_lookup(newcomers->entries, path))
               ? reading
               : NULL;
}

static GPtrArray *read_notes(Side side, const char *path, void *context)
{
    const Newcomers *newcomers = context;
    const MergedObject *target = side == OURS ? target_at(newcomers->merger, path) : NULL;
    Reading *reading = target ? NULL : load_newcomer(newcomers, path);
    GBytes *file = NULL;
    if (reading && reading_find_notes(reading, NULL))
        file = g_bytes_ref(reading->notes_file);
    else if (target && target->first_notes)
        file = g_bytes_ref(target->first_notes);
    else if (target && target->first_notes_path)
        read_file_at(AT_FDCWD, target->first_notes_path, IMAGE_SIZE_MAX, &file);
    GPtrArray *files = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    if (file)
        g_ptr_array_add(files, file);
    return files;
}

static bool has_counts(const char *path, void *context)
{
    const Newcomers *newcomers = context;
    return ((const ProfileEntry *)g_hash_table_lookup(newcomers->entries, path))->has_counts;
}

static bool are_same_code(const char *ours, const char *theirs, void *context)
{
    const Newcomers *newcomers = context;
    Reading *reading = has_counts(theirs, context) ? load_newcomer(newcomers, theirs) : NULL;
    if (!reading)
        return false;
    g_auto(CodeClue) clue = clue_of(reading, false);
    return combined_has_code(target_at(newcomers->merger, ours)->combined, &clue,
                             reading->counts.stamp);
}

// `paths` has one for each entry of the input. Gives those that they have in the result.
static GPtrArray *place_entries(Merger *merger, GPtrArray *paths)
{
    bool all_known = true;
    FOR_EACH (const char, path, paths)
        all_known &= g_hash_table_contains(merger->by_path, path);
    if (all_known)
        return g_ptr_array_ref(paths);
    g_autoptr(GHashTable) entries = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < paths->len; i++)
        g_hash_table_insert(entries, paths->pdata[i], merger->profile->entries->pdata[i]);
    g_autoptr(GPtrArray) ours = g_ptr_array_new();
    FOR_EACH (const MergedObject, target, merger->targets)
        g_ptr_array_add(ours, target->path);
    return placement_find(&(Placement){
        {ours, paths}, NULL, read_notes, are_same_code, has_counts, &(Newcomers){merger, entries}});
}

static int assign_entries(Merger *merger)
{
    const bool all_numbered = is_all_numbered(merger->profile);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH (ProfileEntry, entry, merger->profile->entries) {
        g_autofree char *folded = merger->options->keep_process_directories
                                      ? NULL
                                      : name_without_process(entry->path, all_numbered);
        const char *unmapped = folded ? folded : entry->path;
        char *path = map_option_rename(merger->options->map, unmapped);
        if (!path)
            return -EINVAL;
        g_ptr_array_add(paths, path);
        if (!merger->weighing && entry->has_counts) {
            merger->outcome->folded += folded != NULL;
            merger->outcome->mapped += !g_str_equal(path, unmapped);
        }
    }
    g_autoptr(GPtrArray) places = place_entries(merger, paths);
    for (guint i = 0; i < places->len; i++) {
        MergedObject *target =
            target_at(merger, merger->only_path && merger->profile->is_file ? merger->only_path
                                                                            : places->pdata[i]);
        if (target->entries->len == 0)
            g_ptr_array_add(merger->touched, target);
        g_ptr_array_add(target->entries, merger->profile->entries->pdata[i]);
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
    g_auto(CodeClue) clue = notes || !combined_has_compilation(target->combined, &reading->counts)
                                ? clue_of(reading, notes != NULL)
                                : (CodeClue){0};
    if (target->combined->variants->len == 0) {
        target->first_notes = notes ? g_bytes_ref(notes) : NULL;
        target->first_notes_path = g_strdup(clue.notes_path);
    }
    combined_add(target->combined,
                 &(Contribution){&reading->counts, notes, notes ? sources_of(reading) : 0,
                                 reading->time, merger->input->name, weight, &clue});
}

static void note_runs(MergedObject *target, const Counts *counts)
{
    const Dialect *dialect = counts->layout.dialect;
    // No counter is larger than the sum of all, which spares nearly every file the survey.
    const FileRuns runs = {
        counts->runs, counts->sum_max,
        sum_max_has_wrapped(dialect, counts->sum_max, counts->arcs) &&
            sum_max_has_wrapped(dialect, counts->sum_max, survey_counts(counts).hottest)};
    if (layout_is_for_pgo(&counts->layout))
        g_array_append_val(target->runs, runs);
}

static void repair_program(const Merger *merger, const FileRuns *wrapped)
{
    FOR_EACH (MergedObject, target, merger->touched) {
        for (guint i = 0; i < target->runs->len; i++) {
            FileRuns *runs = &g_array_index(target->runs, FileRuns, i);
            if (runs->runs == wrapped->runs && runs->sum_max == wrapped->sum_max) {
                runs->has_wrapped = false;
                FOR_EACH (Variant, variant, target->combined->variants)
                    sum_max_repair(&variant->tally->totals);
            }
        }
    }
}

static void repair_wraps(const Merger *merger)
{
    FOR_EACH (const MergedObject, target, merger->touched)
        for (guint i = 0; i < target->runs->len; i++)
            if (g_array_index(target->runs, FileRuns, i).has_wrapped)
                repair_program(merger, &g_array_index(target->runs, FileRuns, i));
}

static void merge_target(uint32_t index, uint32_t worker, void *context)
{
    Merger *merger = context;
    MergedObject *target = merger->touched->pdata[index];
    Reading *reading = &merger->readings.of[worker];
    const uint64_t weight = weight_at(merger, target);
    target->arcs = 0;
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
            target->arcs = count_add(target->arcs, counts->arcs);
        } else if (weight) {
            add_reading(merger, target, reading, weight);
            note_runs(target, counts);
            merger->files += entry->module ? entry->module->tally->totals.runs : 1;
        }
    }
    combined_end_input(target->combined, weight);
}

// These have the names of files, not of objects.
static void refuse_unusable_files(Merger *merger, Profile *profile)
{
    for (guint i = 0; i < profile->entries->len;) {
        const ProfileEntry *entry = profile->entries->pdata[i];
        if (!entry->problem) {
            i++;
            continue;
        }
        g_autofree char *name = profile_entry_name(profile, entry);
        if (!merger->weighing)
            say("%s: %s", name, entry->problem);
        merger->damaged += !merger->weighing;
        g_ptr_array_remove_index(profile->entries, i);
    }
}

static int merge_profile(Merger *merger, Profile *profile, bool show_progress)
{
    merger->profile = profile;
    refuse_unusable_files(merger, profile);
    if (!merger->weighing && staleness_count(profile->viewpoint.staleness))
        say("%s has stale labels, whose counts from before a rebuild are left out; see 'gcdafs "
            "stale'",
            profile->name);
    TRY(assign_entries(merger));
    parallel_each(show_progress ? "merging objects" : NULL, merger->touched->len, merge_target,
                  merger);
    repair_wraps(merger);
    FOR_EACH (MergedObject, target, merger->touched) {
        const uint64_t weight = merger->weighing ? weight_at(merger, target) : 0;
        if (weight && target->combined->rules.policy == POLICY_BALANCED)
            balance_count_arcs(merger->balance, merger->label, target->arcs);
        g_ptr_array_set_size(target->entries, 0);
        g_array_set_size(target->runs, 0);
    }
    g_ptr_array_set_size(merger->touched, 0);
    return 0;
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
    merger->outcome->inputs += !merger->weighing;
    return merge_profile(merger, profile, show_progress);
}

// Where no setting tells one input from another, files of modules are added up all at once.
static bool is_one_of_many(const Merger *merger, const MergeInput *input)
{
    // The file of an object may be in a view that is not on disk.
    return input->weight == 1 && json_array_size(merger->options->setting_list) == 0 &&
           name_is_of_modules(input->name) && !name_is_object(input->name);
}

static int merge_inputs(Merger *merger, const MergeInput *inputs, uint32_t count)
{
    g_auto(Progress) progress = {merger->weighing ? "weighing inputs" : "merging inputs"};
    g_autoptr(GPtrArray) many = g_ptr_array_new();
    for (merger->label = 0; merger->label < count; merger->label++) {
        progress_show(&progress, merger->label, count);
        merger->input = &inputs[merger->label];
        if (is_one_of_many(merger, merger->input))
            g_ptr_array_add(many, (char *)merger->input->name);
        else if (merger->input->weight)
            TRY(merge_input(merger, count == 1));
    }
    if (many->len == 0)
        return 0;
    g_autoptr(Profile) profile = profile_of_module_files(many);
    const MergeInput all = {many->pdata[0], 1};
    merger->input = &all;
    merger->outcome->inputs += many->len;
    const int status = merge_profile(merger, profile, false);
    merger->input = NULL;
    return status;
}

// Returns how many builds are left out.
static uint64_t name_conflicts(const Merger *merger)
{
    uint64_t conflicts = 0;
    bool may_carry = false;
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
            may_carry |= !variant->layout->dialect->format->counts_addresses;
        }
    }
    if (may_carry && !merger->options->skip_bad)
        say("'gcdafs carry' moves counts from one build to another");
    return conflicts;
}

// Returns how many modules no index can hold together with the newest.
static uint64_t name_other_kinds(const Merger *merger)
{
    const Variant *newest = NULL;
    FOR_EACH (const MergedObject, target, merger->targets) {
        const Variant *variant = combined_choose(target->combined);
        if (variant && layout_is_module(variant->layout) &&
            (!newest || variant->last_dump > newest->last_dump))
            newest = variant;
    }
    uint64_t others = 0;
    FOR_EACH (const MergedObject, target, merger->targets) {
        const Variant *variant = combined_choose(target->combined);
        if (!newest || !variant || !layout_is_module(variant->layout) ||
            modules_are_of_one_kind(variant->layout, newest->layout))
            continue;
        say("%s (%s) is instrumented in another way than the newest module (%s), so one index "
            "cannot hold both",
            target->path, compiler_name(variant->layout->dialect, variant->layout->version).text,
            compiler_name(newest->layout->dialect, newest->layout->version).text);
        others++;
    }
    return others;
}

static void render_target(uint32_t index, uint32_t worker, void *context)
{
    (void)worker;
    MergedObject *target = ((const Merger *)context)->targets->pdata[index];
    Variant *variant = combined_choose(target->combined);
    if (variant && layout_is_module(variant->layout))
        target->module = combined_module(target->combined, variant);
    else if (variant)
        target->image = combined_render(target->combined, variant);
}

static bool is_directory(const char *path, const void *context)
{
    (void)context;
    return g_file_test(path, G_FILE_TEST_IS_DIR);
}

static void write_targets(const Merger *merger, ProfileWriter *writer)
{
    g_autofree char *here = g_get_current_dir();
    g_autoptr(Checkouts) checkouts = checkouts_new(here, is_directory, NULL);
    FOR_EACH (const MergedObject, target, merger->targets)
        FOR_EACH (const Variant, variant, target->combined->variants)
            FOR_EACH (const TreeMove, move, variant->moves)
                checkouts_add(checkouts, move->from, move->to);
    FOR_EACH (MergedObject, target, merger->targets) {
        const Variant *variant = combined_choose(target->combined);
        if (target->module)
            profile_writer_add_module(writer, target->path, g_steal_pointer(&target->module));
        GBytes *notes = variant ? variant->notes : target->unrun_notes;
        g_autoptr(GBytes) renamed = notes ? checkouts_rename(checkouts, merger->options->map, notes,
                                                             &merger->outcome->sources_mapped)
                                          : NULL;
        profile_writer_add(writer, target->path, target->image, renamed ? renamed : notes);
        merger->outcome->objects += variant != NULL;
    }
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
    for (size_t i = 0; i < G_N_ELEMENTS(merger.readings.of); i++)
        merger.readings.of[i].is_thorough = true;
    if (settings_use_balance(options->settings)) {
        merger.balance = balance_new(count);
        merger.weighing = true;
        TRY(merge_inputs(&merger, inputs, count));
        merger.weighing = false;
        // Only objects that have counts can be paired with those of other paths.
        g_hash_table_remove_all(merger.by_path);
        g_ptr_array_set_size(merger.targets, 0);
    }
    TRY(merge_inputs(&merger, inputs, count));
    outcome->files = merger.files;
    outcome->skipped = merger.damaged + name_conflicts(&merger) + name_other_kinds(&merger);
    if (outcome->skipped && !options->skip_bad)
        return fail(EINVAL, "nothing was written; --skip-bad merges the rest");
    if (outcome->files == 0)
        return fail(ENOENT, "nothing was written: there are no counts to merge");

    parallel_each("rendering", merger.targets->len, render_target, &merger);
    write_targets(&merger, writer);
    return 0;
}
