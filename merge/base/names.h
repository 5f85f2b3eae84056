// Object names. With -fprofile-dir, GCC flattens /b/../o/x.gcda to #b#^#o#x.gcda.
// Every result is newly allocated.
#pragma once

#include "merge/base/base.h"

char *name_mangle(const char *path);
char *name_unmangle(const char *name);

// Where an object was compiled, as far as its name tells, without the leading slash: b/x.gcda for
// that name itself, for #b#x.gcda and for any/where/#b#x.gcda.
char *name_origin(const char *name);

// The same for people: /b/x.gcda for a flat name, and any other as it is.
char *name_unmangled_path(const char *name);

// Whether `path` is relative and has no empty, "." or ".." component.
bool path_is_plain(const char *path);

// Whether `ending` is `path` or its last components.
bool path_ends_with(const char *path, const char *ending);

// What follows `directory` and a slash in `path`, or NULL if it lies elsewhere. Points into `path`.
const char *path_below(const char *path, const char *directory);

// Whether it is that directory or below it.
bool path_is_within(const char *path, const char *directory);

// Bazel compiles with PWD=/proc/self/cwd, so its paths mean something else to each process. This
// gives what follows that directory in a path, or NULL.
const char *path_from_own_directory(const char *path);

// Sorts an array of strings, and removes those that repeat.
void names_sort_unique(GPtrArray *names);
