// Which labels must run again after a rebuild. A label is *stale* if, in some object, all its counts
// are spoiled; see succession.h. So one that has run the new code since is not.
#pragma once

#include "merge/model/policy.h"

struct Staleness {
    uint32_t label_count; // Labels that are newer are not stale.
    uint32_t stale_count;
    bool *is_stale;
};

Staleness *staleness_new(uint32_t label_count);
void staleness_free(Staleness *staleness);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Staleness, staleness_free)

// Call it for each object.
void staleness_count(Staleness *staleness, const Choice *choice);

// `staleness` may be NULL.
static inline bool label_is_stale(const Staleness *staleness, LabelId label)
{
    return staleness && label < staleness->label_count && staleness->is_stale[label];
}

// Visits each label that this object makes stale, with each build that has its counts.
typedef void StaleVisitor(const Choice *choice, const Build *build, LabelId label, void *context);
void choice_each_stale_label(const Choice *choice, StaleVisitor *visit, void *context);
