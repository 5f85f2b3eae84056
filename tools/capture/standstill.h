// Stops all threads of another process for a moment, in a way that it cannot tell from being
// scheduled out. Calls that the stop has broken off are started again.
#pragma once

#include "merge/base/base.h"

#include <sys/types.h>

typedef struct Standstill Standstill;

// -ESRCH if the process is gone, -EPERM if it may not be traced, and -ETIMEDOUT if a thread does
// not stop. Free `standstill` whatever the result: that lets the process go on.
int standstill_begin(pid_t pid, Standstill **standstill);
void standstill_free(Standstill *standstill);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Standstill, standstill_free)

// Lets the threads that were in running code go on to their next system call, for at most this
// long. Returns whether all are in one now. Either way they are stopped again, unless `*status` is
// set.
bool standstill_reach_calls(Standstill *standstill, int64_t patience, int *status);
