// GCC expands %p in -fprofile-dir and GCOV_PREFIX to the process id, which leaves a directory for
// each process.
#pragma once

#include "merge/base/base.h"

// Whether the first component of `name` is a process id. If that holds for all names of a profile,
// they are `all_numbered`.
bool name_starts_with_process(const char *name);

// The name without its per-process directory, or NULL if it has none. The caller frees it. Such a
// directory is either the first of a profile that is `all_numbered`, or holds a flattened name and
// is called like 4711 or run-4711.
char *name_without_process(const char *name, bool all_numbered);
