// Starts the process that serves a directory in the background.
#pragma once

#include "fs/base/home.h"

// Calls daemon_announce once it serves. Returns 0 or -errno, having said why.
typedef int DaemonMain(Home *home, int *ready, void *context);

// The daemon takes over the home's lock. Returns its pid once it serves, or -ECHILD if it ended
// first.
pid_t daemon_start(Home *home, DaemonMain *serve, void *context);

void daemon_announce(int *ready);
