// Takes the runtime's dumps: open, fcntl, fdopen, fwrite and fclose on a file that is not there.
#pragma once

#include "tools/preload/preload.h"

// Returns the descriptor that the runtime is to get, or -1 to leave it to its usual file.
int dump_open(const char *path, int flags);
