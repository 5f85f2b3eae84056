// The checks of how labels are weighed: against each other for PGO, and by weights that miss.
#pragma once

#include "tools/inspect/findings.h"

void label_checks_run(const Profile *profile, Findings *findings);
