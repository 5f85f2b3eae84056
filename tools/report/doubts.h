// What speaks against the figures of a report.
#pragma once

#include "tools/report/coverage.h"

// Fills `coverage->doubts`. The sources of a baseline are expected to have changed.
void doubts_collect(Coverage *coverage, bool is_baseline);

// For a file that a patch changes, but that the profile has no code of.
void doubts_add_unbuilt(Coverage *coverage, const char *name, bool is_grave);

// What is the matter with the names under this key of `coverage->doubts`.
const char *doubts_meaning(const char *key);

// Says each, after `prefix`. Returns whether any is grave enough to fail a gate.
bool doubts_tell(const Coverage *coverage, const char *prefix);
