// The engine of a directory that is not mounted, kept by a background process for as long as any
// `gcdafs run` has a session with it.
#pragma once

#include "fs/base/home.h"

// Connects to the daemon or the host that serves `home`, and starts a host if there is neither.
// Call it before this process has threads. Returns the socket or -errno. `host` is set if one was
// started.
int host_connect(Home *home, pid_t *host);
