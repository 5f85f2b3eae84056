// The checks that only a gcdafs directory allows: what it rejected, and what compilers missed.
#pragma once

#include "tools/inspect/findings.h"
#include "tools/profile/profile.h"

// Does nothing for other profiles. Returns 0, or says why not and returns -errno.
int store_checks_run(const Profile *profile, Findings *findings);
