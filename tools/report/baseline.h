// Compares a report with an earlier one.
#pragma once

#include "tools/report/coverage.h"

// Sets the `change` of each line, and the lines that each source has gained and lost.
void coverage_compare(Coverage *coverage, const Coverage *baseline);
