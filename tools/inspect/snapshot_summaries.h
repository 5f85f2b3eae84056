// What `snapshots` tells about the content of each. It takes reading them, so it is kept in the
// store.
#pragma once

#include "fs/service/reader.h"

// An array, in the order of the reader's snapshots, of {"runs", "objects",
// "content_id", "overlap"}. The overlap is with the one before, and null for the first. All are
// null for a snapshot that cannot be read, which is named.
json_t *snapshot_summaries(Reader *reader);
