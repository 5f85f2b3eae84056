#include "merge/model/policy.h"

#include "merge/counts/tally_counts.h"
#include "merge/formats/format.h"
#include "merge/model/balance.h"
#include "merge/model/staleness.h"
#include "merge/model/succession.h"
#include "merge/model/wraps.h"

static BuildActivity activity_of(const Build *build, BuildChoice how)
{
    return (BuildActivity){build->first_dump, build->last_dump,
                           how == BUILD_BUSIEST ? build_totals(build).arcs : 0};
}

// `a` may be NULL. Ties go by identity, so that the order in which builds arrived does not matter.
static const Build *prefer(BuildChoice how, const Build *a, const Build *b)
{
    if (!a)
        return b;
    const int lead = builds_compare(how, activity_of(a, how), activity_of(b, how));
    return (lead ? lead > 0 : build_id(a) > build_id(b)) ? a : b;
}

// Samples need no notes, so each label can show the build that it ran.
static bool may_show(const Build *build, LabelId only_label)
{
    return !build_only_marks_labels(build) &&
           (only_label == NO_LABEL || !build->layout->dialect->format->counts_addresses ||
            build_has_label(build, only_label));
}

static const Build *pick(const Object *object, BuildChoice how, LabelId only_label)
{
    const Build *best = NULL;
    FOR_EACH (const Build, build, object->builds)
        best = may_show(build, only_label) ? prefer(how, best, build) : best;
    return best;
}

static Compilation compilation_of(const Build *build)
{
    return (Compilation){build->layout, build->stamp, &build->notes, build->code};
}

static void show_build(Choice *choice, const Build *build)
{
    choice->build = build;
    choice->code = build->code;
    choice->stamp = build->stamp;
    choice->notes = build->notes.size ? &build->notes : NULL;
}

// A build that ran on another machine saw its notes with other times, or did not see them.
static bool was_compiled_with(const Build *build, const NotesId *notes)
{
    return notes_id_of_same_compilation(&build->notes, notes) ||
           (build->stamp == notes->stamp && layout_stamp_is_unique(build->layout, build->stamp) &&
            (!build->notes.size || digest_equal(&build->notes.file, &notes->file)));
}

bool object_was_recompiled(const Object *object)
{
    const GPtrArray *builds = object->builds;
    if (builds->len == 1 && ((const Build *)builds->pdata[0])->successor)
        return true;
    return builds->len > 1 || (builds->len == 1 && object->on_disk.size &&
                               !was_compiled_with(builds->pdata[0], &object->on_disk));
}

Compilation choice_compilation(const Choice *choice)
{
    static const NotesId no_notes;
    return (Compilation){NULL, choice->stamp, choice->notes ? choice->notes : &no_notes,
                         choice->code};
}

Compilation choice_successor(const Choice *choice, const Build *build)
{
    return build->binary ? (Compilation){NULL, build->stamp, &build->notes, build->successor}
                         : choice_compilation(choice);
}

bool choice_follows_code(const Choice *choice)
{
    return choice->rules.rebuild == REBUILD_AUTO && choice->rules.build == BUILD_CURRENT &&
           !choice->alone;
}

bool choice_adds(const Choice *choice, const Build *build)
{
    const Build *shown = choice->build;
    return build == shown ||
           (shown && !choice->alone &&
            builds_may_add(choice->rules.rebuild, compilation_of(build), compilation_of(shown)));
}

static bool can_carry(const Choice *choice, const Build *build)
{
    // `add` shows no less of the same code under another path than the default does.
    const bool adds_same_code = choice->rules.rebuild == REBUILD_ADD && !choice->alone &&
                                codes_are_comparable(build->code, choice->code) &&
                                build->code->whole == choice->code->whole;
    return (choice_follows_code(choice) || adds_same_code) && !build_only_marks_labels(build) &&
           succession_is_possible(build, choice_compilation(choice));
}

bool choice_includes(const Choice *choice, const Build *build)
{
    return choice_adds(choice, build) || (choice->build && can_carry(choice, build));
}

bool choice_spoils(const Choice *choice, const Build *build, LabelId label)
{
    if (build->binary)
        return build->successor && succession_spoils(build, choice_successor(choice, build), label);
    return !choice_adds(choice, build) &&
           succession_spoils(build, choice_compilation(choice), label);
}

// A module's counts stay in the layout that they came in, since readers go by names and hashes.
static bool hides_label_of_module(const Choice *choice, const Build *build, LabelId label)
{
    if (!choice_follows_code(choice))
        return choice->rules.rebuild == REBUILD_FRESH && !choice->alone;
    return choice_spoils(choice, build, label) ||
           label_is_stale(choice->viewpoint.staleness, label);
}

// A stale label may now take another course, so a rebuilt object shows nothing of it. `default` is
// not one test but all, and keeps its counts in unchanged code as it would in a plain directory.
static bool hides_label(const Choice *choice, const Build *build, bool is_added, LabelId label)
{
    if (build->binary)
        return build->successor && hides_label_of_module(choice, build, label);
    if (!is_added && succession_spoils(build, choice_compilation(choice), label))
        return true;
    return label_is_stale(choice->viewpoint.staleness, label) &&
           (!is_added || (label != DEFAULT_LABEL && build->code && choice->notes &&
                          choice_follows_code(choice) && !was_compiled_with(build, choice->notes)));
}

bool choice_shows_label(const Choice *choice, const Build *build, LabelId label)
{
    return choice_includes(choice, build) &&
           !hides_label(choice, build, choice_adds(choice, build), label);
}

// The shown compilation as it will dump, or NULL if no counts can be carried to it.
static const Build *expected_build(const Choice *choice)
{
    const Build *model = NULL;
    FOR_EACH (const Build, build, choice->object->builds)
        if (!choice_adds(choice, build) && can_carry(choice, build))
            model = prefer(BUILD_CURRENT, model, build);
    const Compilation to = choice_compilation(choice);
    if (!model || !to.code || !model->layout->dialect->format->notes)
        return NULL;
    Build **expected = (Build **)&choice->object->expected;
    if (!*expected || (*expected)->code->id != to.code->id ||
        !notes_id_equal(&(*expected)->notes, to.notes)) {
        g_autoptr(Layout) layout = succession_expected_layout(model, to);
        g_clear_pointer(expected, build_free);
        *expected = build_new(layout, to.stamp, to.notes);
        build_set_code(*expected, to.code);
    }
    (*expected)->first_dump = (*expected)->last_dump = model->last_dump;
    return *expected;
}

static void show_notes_on_disk(Choice *choice)
{
    const NotesId *on_disk = &choice->object->on_disk;
    choice->stamp = on_disk->stamp;
    choice->notes = on_disk;
    choice->code = choice->object->code;
    const Build *dumped = NULL;
    const Build *recompiled = NULL;
    FOR_EACH (const Build, build, choice->object->builds) {
        if (build_only_marks_labels(build))
            continue;
        if (was_compiled_with(build, on_disk))
            dumped = prefer(BUILD_CURRENT, dumped, build);
        // The same code, compiled again but not yet run. Its first dump would bring these counts
        // back, so they show now, where `lcov -z` can find and reset them.
        else if (build->notes.shape == on_disk->shape &&
                 rebuild_keeps_counts(choice->rules.rebuild, compilation_of(build),
                                      choice_compilation(choice)))
            recompiled = prefer(BUILD_CURRENT, recompiled, build);
    }
    choice->build = dumped ? dumped : recompiled;
    if (dumped && dumped->code)
        choice->code = dumped->code;
    if (choice->build)
        return;
    choice->build = expected_build(choice);
    Choice of_all_labels = *choice;
    of_all_labels.viewpoint.only_label = NO_LABEL;
    if (choice->build && !choice_has_counts(&of_all_labels))
        choice->build = NULL;
}

Choice policy_choose(const Viewpoint *viewpoint, const Object *object, const char *path)
{
    Choice choice = {.object = object,
                     .viewpoint = *viewpoint,
                     .rules = settings_rules(viewpoint->settings, path)};
    const Build *picked = pick(object, choice.rules.build, viewpoint->only_label);
    // -fprofile-generate and -fprofile-arcs write no notes, so any beside such a build are left
    // from another.
    const bool notes_are_older = object->code && object->code->notes_are_older;
    const bool ignores_notes =
        picked && (choice.rules.build != BUILD_CURRENT ||
                   (!picked->notes.size && (notes_are_older || layout_is_for_pgo(picked->layout))));
    if (object->on_disk.size && !ignores_notes)
        show_notes_on_disk(&choice);
    else if (picked)
        show_build(&choice, picked);
    if (viewpoint->only_label != NO_LABEL) {
        choice.rules.policy = POLICY_SUM;
        choice.rules.weighted_sections = 0;
    }
    return choice;
}

Choice policy_choose_build(const Viewpoint *viewpoint, const Object *object, const Build *build)
{
    Choice choice = {.object = object,
                     .viewpoint = *viewpoint,
                     .rules = {.settings = viewpoint->settings,
                               .last_ending = settings_rules(viewpoint->settings, "").last_ending},
                     .alone = true};
    show_build(&choice, build);
    return choice;
}

static uint64_t weight_of(const Choice *choice, const StoredTally *stored)
{
    if (stored->key.ending > choice->rules.last_ending)
        return 0;
    if (!choice->rules.weighted_sections)
        return 1;
    return rules_weight(&choice->rules, labels_name(choice->viewpoint.labels, stored->key.label));
}

// Stops early, and returns true, at the first tally if there is no visitor.
static bool visit_tallies(const Choice *choice, TallyVisitor *visit, void *context)
{
    const LabelId only = choice->viewpoint.only_label;
    FOR_EACH (const Build, build, choice->object->builds) {
        const bool is_added = choice_adds(choice, build);
        if ((!is_added && !choice_includes(choice, build)) || build_only_marks_labels(build))
            continue;
        uint32_t i = only == NO_LABEL ? 0 : build_seek(build, (TallyKey){.label = only});
        for (; i < build->tallies->len; i++) {
            const StoredTally *stored = build_walk_to(build, i);
            if (only != NO_LABEL && stored->key.label != only)
                break;
            const uint64_t weight = hides_label(choice, build, is_added, stored->key.label)
                                        ? 0
                                        : weight_of(choice, stored);
            if (weight && !visit)
                return true;
            if (weight)
                visit(build, stored, weight, context);
        }
    }
    return false;
}

bool choice_has_counts(const Choice *choice)
{
    return visit_tallies(choice, NULL, NULL);
}

void choice_each_tally(const Choice *choice, TallyVisitor *visit, void *context)
{
    visit_tallies(choice, visit, context);
}

uint64_t choice_multiplier(const Choice *choice, LabelId label, uint64_t weight)
{
    const Balance *balance =
        choice->rules.policy == POLICY_BALANCED ? choice->viewpoint.balance : NULL;
    return balance ? count_times(weight, balance_factor(balance, label)) : weight;
}

typedef struct {
    const Choice *choice;
    Tally *tally;
    GTree *labels; // for `peak`: name -> LabelId

    // The tallies of a build that is carried are first added up in its own layout.
    const Build *build;
    Tally *carried; // NULL if that build is added as it is
} Merging;

static void turn_to_build(Merging *merging, const Build *build)
{
    g_autoptr(Tally) finished = g_steal_pointer(&merging->carried);
    if (finished)
        succession_carry(merging->build, choice_compilation(merging->choice), finished,
                         merging->tally);
    merging->build = build;
    if (build && !choice_adds(merging->choice, build))
        merging->carried = tally_new(build->layout);
}

static void add_tally(const Build *build, const StoredTally *stored, uint64_t weight, void *context)
{
    Merging *merging = context;
    const Choice *choice = merging->choice;
    weight = choice_multiplier(choice, stored->key.label, weight);
    if (wraps_include(choice->viewpoint.wraps, build, stored->key.label))
        sum_max_repair(&merging->tally->totals);
    if (build != merging->build)
        turn_to_build(merging, build);
    build_add_tally_to(build, stored, merging->carried ? merging->carried : merging->tally, weight);
}

static void add_tallies(const Choice *choice, Tally *sum)
{
    Merging merging = {.choice = choice, .tally = sum};
    choice_each_tally(choice, add_tally, &merging);
    turn_to_build(&merging, NULL);
}

static void collect_label(const Build *build, const StoredTally *stored, uint64_t weight,
                          void *context)
{
    (void)build, (void)weight;
    const Merging *merging = context;
    g_tree_insert(merging->labels,
                  (char *)labels_name(merging->choice->viewpoint.labels, stored->key.label),
                  (void *)&stored->key.label);
}

static void merge_peaks(const Choice *choice, Tally *peaks)
{
    g_autoptr(GTree) labels = g_tree_new((GCompareFunc)strcmp);
    choice_each_tally(choice, collect_label, &(Merging){.choice = choice, .labels = labels});
    for (GTreeNode *at = g_tree_node_first(labels); at; at = g_tree_node_next(at)) {
        Choice one = *choice;
        one.viewpoint.only_label = *(const LabelId *)g_tree_node_value(at);
        g_autoptr(Tally) tally = tally_new(peaks->layout);
        add_tallies(&one, tally);
        tally_take_peaks(peaks, tally);
    }
}

Layout *choice_fullest_layout(Choice *choice)
{
    g_autoptr(Layout) fullest = NULL;
    FOR_EACH (const Build, build, choice->object->builds) {
        if (build == choice->build || !choice_adds(choice, build))
            continue;
        if (fullest && !layout_matches(fullest, build->layout)) {
            choice->alone = true;
            return NULL;
        }
        Layout *fuller = layout_completed(fullest ? fullest : choice->build->layout, build->layout);
        if (fuller) {
            g_clear_pointer(&fullest, layout_free);
            fullest = fuller;
        }
    }
    // The linker may have kept another object's copy of an inline function that has counts here.
    const Build *expected = choice->object->builds->len > 1 ? expected_build(choice) : NULL;
    const Layout *so_far = fullest ? fullest : choice->build->layout;
    Layout *fuller = expected && layout_matches(so_far, expected->layout)
                         ? layout_completed(so_far, expected->layout)
                         : NULL;
    return fuller ? fuller : g_steal_pointer(&fullest);
}

Merged choice_merge(const Choice *choice)
{
    Choice agreed = *choice;
    Merged merged = {.layout = choice_fullest_layout(&agreed)};
    merged.tally = tally_new(merged.layout ? merged.layout : choice->build->layout);
    if (choice->rules.policy == POLICY_PEAK)
        merge_peaks(&agreed, merged.tally);
    else
        add_tallies(&agreed, merged.tally);
    if (choice->rules.reproducible)
        tally_make_reproducible(merged.tally);
    return merged;
}

bool choice_is_reproducible(const Choice *choice)
{
    const Build *build = choice->build;
    return choice->rules.reproducible && build && !choice->notes &&
           (layout_is_for_pgo(build->layout) || build->layout->dialect->format->has_modules);
}

uint32_t choice_file_stamp(const Choice *choice)
{
    return choice_is_reproducible(choice)
               ? layout_reproducible_stamp(choice->build->layout, choice->stamp)
               : choice->stamp;
}

GBytes *choice_render(const Choice *choice)
{
    g_auto(Merged) merged = choice_merge(choice);
    return format_write(merged.tally, choice_file_stamp(choice));
}

GBytes *choice_render_for_runtime(const Choice *choice)
{
    if (choice->build->layout->dialect->adds_across_stamps)
        return choice_render(choice);
    g_auto(Merged) merged = choice_merge(choice);
    return format_write(merged.tally, choice->stamp);
}

void choice_read(const Choice *choice, Counts *counts)
{
    g_auto(Merged) merged = choice_merge(choice);
    counts_of_tally(counts, merged.tally, choice_file_stamp(choice));
}

void merged_clear(Merged *merged)
{
    g_clear_pointer(&merged->tally, tally_free);
    g_clear_pointer(&merged->layout, layout_free);
}
