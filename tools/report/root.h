// Which directory a report is about.
#pragma once

#include "merge/base/base.h"

// The top of the git work tree around a directory, or NULL. The caller frees it.
char *git_top_level(const char *start);

// The top of a git work tree that holds some of the sources: the one around `near`, which may be
// NULL, or the current one, or their own. Without one, the directory that they have in common. The
// paths are absolute, and there is at least one. The caller frees it.
char *root_of_sources(const GPtrArray *paths, const char *near);

bool root_holds_any(const char *root, const GPtrArray *paths);
