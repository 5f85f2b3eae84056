// What `run` says when its command has ended.
#pragma once

#include "fs/base/home.h"
#include "fs/base/json.h"

// Takes what sessions_end_command gives. That is one line if all is well. Returns whether there are
// counts, and none are known to be missing.
bool outcome_report(const json_t *outcome, const Home *home);
