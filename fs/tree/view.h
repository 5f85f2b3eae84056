// A tree with the settings that turn it into files: the live state, or a snapshot of it.
#pragma once

#include "fs/tree/tree.h"
#include "merge/model/balance.h"
#include "merge/model/staleness.h"
#include "merge/model/wraps.h"

typedef struct {
    Tree *tree;
    Settings *settings;
    const Labels *labels;  // not owned
    Balance *balance;      // made when first needed
    Staleness *staleness;  // the same
    GHashTable *outdated;  // the NodeId of each object that has changed since `staleness` saw it
    GArray *last_found;    // by label, the NodeId of an object that had it when last asked
    Wraps *wraps;          // made when first needed
    GHashTable *unscanned; // as `outdated`, for `wraps`
} View;

// Takes the tree and the settings.
View *view_new(Tree *tree, Settings *settings, const Labels *labels);
void view_free(View *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(View, view_free)

// Call it after any change to the tree or the settings.
static inline void view_changed(View *view)
{
    g_clear_pointer(&view->balance, balance_free);
}

// Call it when a node changes or goes. `node` is NULL if any may have.
void view_node_changed(View *view, const Node *node);

const Staleness *view_staleness(const View *view);
const Wraps *view_wraps(View *view);

// Whether a dump of one object can change the files of the others.
bool view_ties_objects(View *view);

// What an object shows; `label` is NO_LABEL for all of them. The second is cheaper, as it does
// not balance: it tells which files there are and their sizes, but not their counts.
Choice view_choose(View *view, const Node *node, LabelId label);
Choice view_choose_unbalanced(const View *view, const Node *node, LabelId label);

// NULL unless some object is under `balanced`.
const Balance *view_balance(View *view);

// The notes shown beside an object, or NULL. An ordinary file of that name comes first.
const NotesId *view_notes(const Node *node, const Choice *choice);

// Whether the object shows counts, but no notes.
bool view_lacks_notes(const View *view, const Node *node);

// Whether the object has builds to tell apart: several, or one that is not shown.
bool view_has_other_builds(const View *view, const Node *node);

bool view_has_label(View *view, LabelId label);

// For each label, whether any build has counts under it. The caller frees the array.
bool *view_labels_in_use(const View *view);

typedef struct {
    uint64_t objects;       // with counts shown
    uint64_t never_ran;     // with notes only
    uint64_t outdated;      // with counts only of builds that are not shown
    uint64_t without_notes; // with counts shown, but no notes
    uint64_t long_names;    // with counts shown, under a name that no disk takes
    uint64_t damaged, builds, labels, stale_labels, files;
    uint64_t runs; // over all labels, the most that any object saw of each
    int64_t first_dump, last_dump;
} Census;

Census view_census(const View *view);
