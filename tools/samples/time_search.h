// What `which` says of samples: how long each label took in some code.
#pragma once

#include "tools/inspect/code_search.h"
#include "tools/samples/sampled_profile.h"

// As label_search, for a profile that has only samples. Each label has "seconds" too, the most
// first. Its "count" is that of the calls, and null for a query by line. "inlined" tells that some
// calls are not counted.
int time_search(const Profile *profile, const GPtrArray *binaries, const GArray *queries,
                json_t **answer, GPtrArray *names);
