#include "merge/model/policy.h"

#include "merge/counts/tally_counts.h"
#include "merge/formats/format.h"
#include "merge/model/balance.h"
#include "merge/model/build_rules.h"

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

static const Build *pick(const Object *object, BuildChoice how)
{
    const Build *best = NULL;
    FOR_EACH (const Build, build, object->builds)
        best = prefer(how, best, build);
    return best;
}

static Compilation compilation_of(const Build *build)
{
    return (Compilation){build->layout, build->stamp, &build->notes};
}

static void show_build(Choice *choice, const Build *build)
{
    choice->build = build;
    choice->stamp = build->stamp;
    choice->notes = build->notes.size ? &build->notes : NULL;
}

// A build that ran on another machine saw its notes with other times, or did not see them.
static bool was_compiled_with(const Build *build, const NotesId *notes)
{
    return notes_id_equal(&build->notes, notes) ||
           (build->stamp == notes->stamp && layout_stamp_is_unique(build->layout, build->stamp) &&
            (!build->notes.size || digest_equal(&build->notes.file, &notes->file)));
}

static void show_notes_on_disk(Choice *choice)
{
    const NotesId *on_disk = &choice->object->on_disk;
    const Build *dumped = NULL;
    const Build *recompiled = NULL;
    FOR_EACH (const Build, build, choice->object->builds) {
        if (was_compiled_with(build, on_disk))
            dumped = prefer(BUILD_CURRENT, dumped, build);
        // The same code, compiled again but not yet run. Its first dump would bring these counts
        // back, so they show now, where `lcov -z` can find and reset them.
        else if (build->notes.shape == on_disk->shape &&
                 rebuild_keeps_counts(choice->rules.rebuild, &build->notes, on_disk))
            recompiled = prefer(BUILD_CURRENT, recompiled, build);
    }
    choice->build = dumped ? dumped : recompiled;
    choice->stamp = on_disk->stamp;
    choice->notes = on_disk;
}

Choice policy_choose(const Viewpoint *viewpoint, const Object *object, const char *path)
{
    Choice choice = {.object = object,
                     .viewpoint = *viewpoint,
                     .rules = settings_rules(viewpoint->settings, path)};
    const Build *picked = pick(object, choice.rules.build);
    // -fprofile-generate writes no notes, so any beside such a build are left from another.
    const bool ignores_notes =
        picked && (choice.rules.build != BUILD_CURRENT ||
                   (!picked->notes.size && layout_is_for_pgo(picked->layout)));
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
                     .rules = {.settings = viewpoint->settings},
                     .alone = true};
    show_build(&choice, build);
    return choice;
}

bool choice_includes(const Choice *choice, const Build *build)
{
    const Build *shown = choice->build;
    return build == shown ||
           (shown && !choice->alone &&
            builds_may_add(choice->rules.rebuild, compilation_of(build), compilation_of(shown)));
}

static uint64_t weight_of(const Choice *choice, const StoredTally *stored)
{
    if (!choice->rules.weighted_sections)
        return 1;
    return rules_weight(&choice->rules, labels_name(choice->viewpoint.labels, stored->key.label));
}

// Stops early, and returns true, at the first tally if there is no visitor.
static bool visit_tallies(const Choice *choice, TallyVisitor *visit, void *context)
{
    const LabelId only = choice->viewpoint.only_label;
    FOR_EACH (const Build, build, choice->object->builds) {
        if (!choice_includes(choice, build))
            continue;
        uint32_t i = only == NO_LABEL ? 0 : build_seek(build, (TallyKey){.label = only});
        for (; i < build->tallies->len; i++) {
            const StoredTally *stored = build->tallies->pdata[i];
            if (only != NO_LABEL && stored->key.label != only)
                break;
            const uint64_t weight = weight_of(choice, stored);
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

typedef struct {
    const Choice *choice;
    Tally *tally;
    GTree *labels; // for `peak`: name -> LabelId
} Merging;

static void add_tally(const Build *build, const StoredTally *stored, uint64_t weight, void *context)
{
    const Merging *merging = context;
    const Choice *choice = merging->choice;
    if (choice->rules.policy == POLICY_BALANCED && choice->viewpoint.balance)
        weight = count_times(weight, balance_factor(choice->viewpoint.balance, stored->key.label));
    build_add_tally_to(build, stored, merging->tally, weight);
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
        choice_each_tally(&one, add_tally, &(Merging){.choice = &one, .tally = tally});
        tally_take_peaks(peaks, tally);
    }
}

// The shown layout with the placeholders filled that an added build can fill, or NULL. Takes out of
// `choice` the other builds if they disagree on what a placeholder stands for.
static Layout *fullest_layout(Choice *choice)
{
    g_autoptr(Layout) fullest = NULL;
    FOR_EACH (const Build, build, choice->object->builds) {
        if (build == choice->build || !choice_includes(choice, build))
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
    return g_steal_pointer(&fullest);
}

Merged choice_merge(const Choice *choice)
{
    Choice agreed = *choice;
    Merged merged = {.layout = fullest_layout(&agreed)};
    merged.tally = tally_new(merged.layout ? merged.layout : choice->build->layout);
    if (choice->rules.policy == POLICY_PEAK)
        merge_peaks(&agreed, merged.tally);
    else
        choice_each_tally(&agreed, add_tally, &(Merging){.choice = &agreed, .tally = merged.tally});
    if (choice->rules.reproducible)
        tally_make_reproducible(merged.tally);
    return merged;
}

GBytes *choice_render(const Choice *choice)
{
    g_auto(Merged) merged = choice_merge(choice);
    return format_write(merged.tally, choice->stamp);
}

void choice_read(const Choice *choice, Counts *counts)
{
    g_auto(Merged) merged = choice_merge(choice);
    counts_of_tally(counts, merged.tally, choice->stamp);
}

void merged_clear(Merged *merged)
{
    g_clear_pointer(&merged->tally, tally_free);
    g_clear_pointer(&merged->layout, layout_free);
}
