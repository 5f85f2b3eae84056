// The labels of a profile that must run again after a rebuild.
#pragma once

#include "tools/profile/profile.h"

#define STALE_REMEDY "rerun the labels that 'gcdafs stale' lists with 'gcdafs run --replace'"

// Their names, sorted. A profile of one label has at most that one. The caller frees the array.
GPtrArray *stale_labels(const Profile *profile);

// [{"label", "causes": [{"object", "change", "functions": [name]}]}], in the same order. "change"
// is "functions", "data" or "unknown".
json_t *stale_labels_explain(const Profile *profile);
