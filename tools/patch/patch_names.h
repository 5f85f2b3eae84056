// The names of files in a patch's headers. Every result is newly allocated.
#pragma once

#include "merge/base/base.h"

// A name in C's quotes, or else all up to a tab. NULL if it is empty, too long or badly quoted.
char *patch_name_parse(Span text);

// Two names with `separator` between them, which they may also hold. False if there are no two.
bool patch_names_parse(Span text, const char *separator, char **first, char **second);

// Cuts the names of a file's two sides down to the last components that they share, if they share
// any. A side that is /dev/null becomes NULL.
void patch_names_strip(char **old_path, char **new_path);
