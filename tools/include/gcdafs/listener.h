// What the listeners share: the label under which the process is counting now.
#pragma once

#include "../gcdafs.h"

#include <stdlib.h>
#include <string.h>

// From now on the process, and those that it starts, count under `label`. Null is the process's own
// label. It uses no template, since the user's objects may hold an instrumented copy of any.
GCDAFS_UNCOUNTED static void gcdafs_count_as(const char *label)
{
    static const char variable[] = "GCDAFS_LABEL";
    static char *current;
    static char *own;
    static bool knows_own;

    // The test runner has then given the process the name by which it knows the case.
    const char *const one_case = getenv("GCDAFS_ONE_CASE");
    if ((one_case && *one_case) || !gcdafs_flush(current))
        return;
    if (!knows_own) {
        const char *const given = getenv(variable);
        own = given ? strdup(given) : nullptr;
        knows_own = true;
    }
    free(current);
    current = label ? strdup(label) : nullptr;
    if (current || own)
        setenv(variable, current ? current : own, 1);
    else
        unsetenv(variable);
}
