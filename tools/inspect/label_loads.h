// How much of a profile each label makes up, as it ran and as the settings show it.
#pragma once

#include "tools/profile/profile.h"

typedef struct {
    LabelId id;
    const char *name;
    uint64_t runs;       // the most of any object
    uint64_t arcs;       // as it ran
    uint64_t weighted;   // times its weight, and the factor of `balanced`
    uint64_t shown;      // the same, but under `peak` only of the functions that it wins
    uint64_t multiplier; // from `arcs` to `weighted`, if that is the same in all objects
    bool has_one_multiplier;
} LabelLoad;

// A LabelLoad for each label that has counts, whatever its weight. The busiest comes first.
GArray *label_loads(const Profile *profile);

// [{"label", "runs", "count", "share_before", "multiplier", "share_after"}]
json_t *label_loads_json(const Profile *profile);

// The first `top` of such a list. The last two columns appear only if the settings change
// something.
void label_loads_print(const json_t *loads, uint64_t top);
