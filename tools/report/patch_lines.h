// Limits a report to the lines that a patch adds or changes.
#pragma once

#include "tools/patch/patch.h"
#include "tools/report/coverage.h"

// The sources are the patch's new side. A function stays if any of its lines does. It names changed
// sources that the profile has no code of. Returns 0, or says why not and returns -errno.
int coverage_limit_to_patch(Coverage *coverage, const CoverageOptions *options, const Patch *patch);
