// Objects as a reproducible archive holds them: nothing in them tells when or where they were
// compiled or run. Origins are random, so each is replaced by one that its counts give. Counts
// that were exported before keep theirs, and so an import still takes only what is new.
#pragma once

#include "merge/model/policy.h"

typedef struct ReproducibleOrigins ReproducibleOrigins;

// `labels` is as for object_copy_build, and must outlive the result. The tallies from `left_out`
// take no part.
ReproducibleOrigins *reproducible_origins_new(const LabelId *labels, Origin left_out);
void reproducible_origins_free(ReproducibleOrigins *origins);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReproducibleOrigins, reproducible_origins_free)

// Give it each object for which choice_is_reproducible holds, in the order of their paths, and
// then finish.
void reproducible_origins_add(ReproducibleOrigins *origins, const char *path, const Choice *choice);
void reproducible_origins_finish(ReproducibleOrigins *origins);

// Whether some of the counts that it was given would have this origin and label in an archive.
bool reproducible_origins_include(const ReproducibleOrigins *origins, TallyKey key);

// Whether the build that is shown was made by reproducible_object.
bool choice_is_from_reproducible_archive(const Choice *choice);

// For one of those objects: the builds that are shown, as one. It has none if no tally is left.
Object *reproducible_object(const ReproducibleOrigins *origins, const Choice *choice);
