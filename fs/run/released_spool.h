// Format 1 kept the spool in the store, so one that gcdafs 0.1.0 left after a crash may hold dumps.
#pragma once

#include "fs/engine/engine.h"

// Takes them in, each once, and deletes that spool. Needs the engine's lock.
int released_spool_take_in(Engine *engine);
