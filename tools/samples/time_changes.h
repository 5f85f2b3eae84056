// What `diff` says of samples: which functions take more or less time, and whether chance could
// explain that.
#pragma once

#include "tools/samples/sampled_profile.h"

// {"seconds_a", "seconds_b", "seconds_change", "seconds_error", "within_error", "overlap",
// "time_overlap", "calls_overlap", "functions": {"total", "top"}}. Each of the rows, the largest
// change first, has the first five too.
json_t *time_changes_json(const SampledProfile *const profiles[2], uint64_t top);
void time_changes_print(const json_t *changes, const char *const names[2]);
