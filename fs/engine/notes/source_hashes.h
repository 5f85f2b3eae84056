// The hashes of source files. Many objects name the same headers, so they are remembered. Any
// thread may use it, without the engine's lock.
#pragma once

#include "fs/base/system.h"

typedef struct SourceHashes SourceHashes;

SourceHashes *source_hashes_new(void);
void source_hashes_free(SourceHashes *hashes);

// 0 if the file cannot be read.
uint64_t source_hashes_get(SourceHashes *hashes, int fd, const struct stat *status);
