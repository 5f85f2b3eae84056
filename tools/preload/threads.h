// Whether the other threads of this process are inside system calls. Call it with the turn.
#pragma once

#include <stdint.h>

#pragma GCC visibility push(hidden)

// 0 if one is not, or if that cannot be told. Otherwise a number that changes whenever one runs.
uint64_t threads_asleep(void);

#pragma GCC visibility pop
