// Which labels must run again after a rebuild. A label is *stale* if, in some object, all its
// counts are spoiled; see succession.h. So one that has run the new code since is not.
#pragma once

#include "merge/model/policy.h"

Staleness *staleness_new(void);
void staleness_free(Staleness *staleness);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Staleness, staleness_free)

// Call it for each object, and again when that has changed. `object` is any number that tells it
// from the others. `choice` is NULL for one that is gone, and needs no staleness in its viewpoint.
void staleness_update(Staleness *staleness, uint64_t object, const Choice *choice);

// `staleness` may be NULL.
bool label_is_stale(const Staleness *staleness, LabelId label);
uint32_t staleness_count(const Staleness *staleness);

// Visits each label that this object makes stale, with each build that has its counts.
typedef void StaleVisitor(const Choice *choice, const Build *build, LabelId label, void *context);
void choice_each_stale_label(const Choice *choice, StaleVisitor *visit, void *context);
