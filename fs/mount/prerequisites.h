// What a mount needs of this machine and this user, and how to get what is missing.
#pragma once

#include "merge/base/base.h"

typedef enum {
    VERDICT_FINE,
    VERDICT_NOTE, // stands in the way of some uses only
    VERDICT_FAILED,
} Readiness;

typedef struct {
    const char *name;
    Readiness verdict;
    const char *finding;
    const char *remedy; // NULL if nothing is to be done
} Prerequisite;

enum { PREREQUISITE_COUNT = 5 };

// The texts are static. `allow_other` says whether the mount would ask for that.
void prerequisites_check(Prerequisite found[PREREQUISITE_COUNT], bool allow_other);

// Mounts on a temporary directory and unmounts again. Gives a description of the failure in
// `complaint`, which the caller frees. The caller has no other thread.
Prerequisite prerequisites_try_mount(char **complaint);
