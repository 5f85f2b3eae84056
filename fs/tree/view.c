#include "fs/tree/view.h"

#include "merge/base/names.h"
#include "merge/formats/modules.h"

#include <limits.h>

View *view_new(Tree *tree, Settings *settings, const Labels *labels)
{
    View *view = g_new(View, 1);
    *view = (View){tree,
                   settings,
                   labels,
                   NULL,
                   NULL,
                   g_hash_table_new(NULL, NULL),
                   g_array_new(FALSE, TRUE, sizeof(NodeId)),
                   .unscanned = g_hash_table_new(NULL, NULL)};
    return view;
}

void view_free(View *view)
{
    view_node_changed(view, NULL);
    g_hash_table_unref(view->outdated);
    g_hash_table_unref(view->unscanned);
    view_changed(view);
    g_array_unref(view->last_found);
    tree_free(view->tree);
    settings_free(view->settings);
    g_free(view);
}

void view_node_changed(View *view, const Node *node)
{
    if (node && node->object && view->staleness)
        g_hash_table_add(view->outdated, GSIZE_TO_POINTER(node->id));
    if (node && node->object && view->wraps)
        g_hash_table_add(view->unscanned, GSIZE_TO_POINTER(node->id));
    if (node)
        return;
    g_clear_pointer(&view->wraps, wraps_free);
    g_hash_table_remove_all(view->unscanned);
    g_clear_pointer(&view->staleness, staleness_free);
    g_hash_table_remove_all(view->outdated);
}

static Choice choose(const View *view, const Node *node, LabelId label, const Staleness *staleness)
{
    g_autofree char *path = node_path(node);
    return policy_choose(&(Viewpoint){view->settings, view->labels, NULL, label, staleness},
                         node->object, path);
}

// The counts of a module can make up for spoiled ones in another.
static bool bears_on_staleness(const Object *object)
{
    return object_was_recompiled(object) ||
           (object->builds->len && ((const Build *)object->builds->pdata[0])->binary);
}

static void update_staleness(const View *view, NodeId id)
{
    const Node *node = tree_node(view->tree, id);
    const bool matters = node && node->object && bears_on_staleness(node->object);
    const Choice choice = matters ? choose(view, node, NO_LABEL, NULL) : (Choice){0};
    staleness_update(view->staleness, id, matters ? &choice : NULL);
}

const Staleness *view_staleness(const View *view)
{
    if (!view->staleness) {
        ((View *)view)->staleness = staleness_new();
        FOR_EACH_VALUE (const Node, node, view->tree->nodes)
            update_staleness(view, node->id);
    }
    if (g_hash_table_size(view->outdated) == 0)
        return view->staleness;
    FOR_EACH_VALUE (const void, id, view->outdated)
        update_staleness(view, GPOINTER_TO_SIZE(id));
    g_hash_table_remove_all(view->outdated);
    return view->staleness;
}

const Wraps *view_wraps(View *view)
{
    if (!view->wraps) {
        view->wraps = wraps_new();
        FOR_EACH_VALUE (const Node, node, view->tree->nodes)
            wraps_update(view->wraps, node->id, node->object);
    }
    if (g_hash_table_size(view->unscanned) == 0)
        return view->wraps;
    FOR_EACH_VALUE (const void, id, view->unscanned) {
        const Node *node = tree_node(view->tree, GPOINTER_TO_SIZE(id));
        wraps_update(view->wraps, GPOINTER_TO_SIZE(id), node ? node->object : NULL);
    }
    g_hash_table_remove_all(view->unscanned);
    return view->wraps;
}

bool view_ties_objects(View *view)
{
    return settings_use_balance(view->settings) || wraps_any(view_wraps(view));
}

Choice view_choose_unbalanced(const View *view, const Node *node, LabelId label)
{
    return choose(view, node, label,
                  object_was_recompiled(node->object) ? view_staleness(view) : NULL);
}

const Balance *view_balance(View *view)
{
    if (view->balance || !settings_use_balance(view->settings))
        return view->balance;
    view->balance = balance_new(labels_count(view->labels));
    FOR_EACH_VALUE (const Node, node, view->tree->nodes) {
        if (!node_has_builds(node))
            continue;
        const Choice choice = view_choose_unbalanced(view, node, NO_LABEL);
        balance_count(view->balance, &choice);
    }
    return view->balance;
}

Choice view_choose(View *view, const Node *node, LabelId label)
{
    Choice choice = view_choose_unbalanced(view, node, label);
    if (choice.rules.policy == POLICY_BALANCED)
        choice.viewpoint.balance = view_balance(view);
    choice.viewpoint.wraps = view_wraps(view);
    return choice;
}

static bool has_notes_beside(const Node *node)
{
    g_autofree char *name = name_of_notes(node->name);
    return node->parent && node_child(node->parent, name);
}

const NotesId *view_notes(const Node *node, const Choice *choice)
{
    const bool shown = choice->notes && !node->notes.withdrawn && name_has_notes(node->name) &&
                       !has_notes_beside(node);
    return shown ? choice->notes : NULL;
}

static bool is_shown_as_dumped(const View *view, const Node *node)
{
    const Choice choice = view_choose_unbalanced(view, node, NO_LABEL);
    return choice.build && choice.build != node->object->expected;
}

bool view_has_other_builds(const View *view, const Node *node)
{
    return node_has_builds(node) &&
           (object_count_builds(node->object) > 1 || !is_shown_as_dumped(view, node));
}

static bool has_label(const Node *node, LabelId label)
{
    return node && node->object && object_has_label(node->object, label);
}

// Asked for each path that is opened below the label, so it must not search each time.
bool view_has_label(View *view, LabelId label)
{
    g_array_set_size(view->last_found, labels_count(view->labels));
    NodeId *last_found = &g_array_index(view->last_found, NodeId, label);
    if (has_label(tree_node(view->tree, *last_found), label))
        return true;
    FOR_EACH_VALUE (const Node, node, view->tree->nodes) {
        if (has_label(node, label)) {
            *last_found = node->id;
            return true;
        }
    }
    return false;
}

bool *view_labels_in_use(const View *view)
{
    bool *used = g_new0(bool, labels_count(view->labels));
    FOR_EACH_VALUE (const Node, node, view->tree->nodes) {
        if (!node->object)
            continue;
        FOR_EACH (const Build, build, node->object->builds)
            FOR_EACH (const StoredTally, stored, build->tallies)
                used[stored->key.label] = true;
    }
    return used;
}

typedef struct {
    const Object *object; // the one that `runs` is about
    uint64_t runs, most;
} LabelRuns;

static void count_builds(Census *census, const Object *object, LabelRuns *labels)
{
    FOR_EACH (const Build, build, object->builds) {
        if (build_only_marks_labels(build))
            continue;
        census->builds++;
        census->last_dump = MAX(census->last_dump, build->last_dump);
        if (!census->first_dump || build->first_dump < census->first_dump)
            census->first_dump = build->first_dump;
        FOR_EACH (const StoredTally, stored, build->tallies) {
            LabelRuns *label = &labels[stored->key.label];
            census->labels += label->object == NULL;
            label->runs = count_add(label->object == object ? label->runs : 0,
                                    build_tally_totals(build, stored).runs);
            label->most = MAX(label->most, label->runs);
            label->object = object;
        }
    }
}

static bool lacks_notes(const Node *node, const Choice *choice)
{
    return choice_has_counts(choice) && choice->build->layout->dialect->format->notes &&
           !choice->notes && !has_notes_beside(node);
}

bool view_lacks_notes(const View *view, const Node *node)
{
    const Choice choice = view_choose_unbalanced(view, node, NO_LABEL);
    return lacks_notes(node, &choice);
}

Census view_census(const View *view)
{
    Census census = {.stale_labels = staleness_count(view_staleness(view))};
    g_autofree LabelRuns *labels = g_new0(LabelRuns, labels_count(view->labels));
    FOR_EACH_VALUE (const Node, node, view->tree->nodes) {
        census.damaged += node->damaged;
        census.files += node->parent && (node->content || node->target);
        if (!node->object)
            continue;
        const Choice choice = view_choose_unbalanced(view, node, NO_LABEL);
        const bool shown = choice_has_counts(&choice);
        census.objects += shown;
        census.long_names += shown && strlen(node->name) > NAME_MAX;
        census.without_notes += lacks_notes(node, &choice);
        census.never_ran += !node_has_builds(node) && choice.notes;
        census.outdated += node_has_builds(node) && !choice.build;
        count_builds(&census, node->object, labels);
    }
    for (uint32_t i = 0; i < labels_count(view->labels); i++)
        census.runs = count_add(census.runs, labels[i].most);
    return census;
}
