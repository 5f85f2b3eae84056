// Nothing can be done after SIGKILL, so its sender has the victim's counts taken first.
#pragma once

#include <sys/types.h>

#pragma GCC visibility push(hidden)

// Call it with the arguments of kill, before that call. It does not change errno.
void kills_prepare(pid_t target, int signal);

#pragma GCC visibility pop
