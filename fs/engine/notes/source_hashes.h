// The hashes of source files. Many objects name the same headers, so they are remembered. Any
// thread may use it, without the engine's lock.
#pragma once

#include "fs/base/system.h"

typedef struct SourceHashes SourceHashes;

SourceHashes *source_hashes_new(void);
void source_hashes_free(SourceHashes *hashes);

// That of the file with this status, or 0 if it is not remembered.
uint64_t source_hashes_recall(SourceHashes *hashes, const struct stat *status);

// Returns the hash of `text`, which was read from that file.
uint64_t source_hashes_add(SourceHashes *hashes, const struct stat *status, Span text);
