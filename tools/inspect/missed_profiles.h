// The check of what compilers looked for in vain, in a mount or under `run`.
#pragma once

#include "tools/inspect/findings.h"

// `facts` are those of the profile's store. The live view answers for its snapshots too.
void missed_profiles_check(const Profile *profile, GHashTable *facts, Findings *findings);
