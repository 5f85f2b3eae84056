// Finds the objects that have lost counts while the rest of their program kept them. A store knows
// what was reset or replaced; plain files tell only what merge/counts/missing_counts.h can prove.
#pragma once

#include "merge/counts/survey.h"
#include "tools/inspect/findings.h"
#include "tools/profile/profile.h"

// `surveys` has one for each entry. So has `lost`, which tells those that it reports. The caller
// frees that, whatever the result.
int losses_find(const Profile *profile, const CountsSurvey *surveys, Findings *findings,
                bool **lost);
