// What `show` says of samples: the functions and the lines that took the most time.
#pragma once

#include "tools/samples/sampled_profile.h"

// {"seconds", "seconds_per_sample", "calls", "programs", "labels", "functions", "lines"}; the last
// two have at most `top` rows.
json_t *time_tables_json(const SampledProfile *sampled, uint64_t top);
void time_tables_print(const json_t *tables, uint64_t top);
