// Follows the lines of a source from one version to the next.
#pragma once

#include "merge/coverage/covered_file.h"

#define NO_ORIGIN UINT32_MAX

// For each point of `after` that is a line, the point of `before` that it was, or NO_ORIGIN. A
// function is followed by its name, wherever it went. Its lines are followed by their text if both
// texts are given, and otherwise by their spacing and their branches. The caller frees the result.
uint32_t *moved_lines_find(const CoveredFile *before, GBytes *old_text, const CoveredFile *after,
                           GBytes *new_text);
