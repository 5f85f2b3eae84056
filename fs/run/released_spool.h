// Format 1 kept the spool in the store, so one that gcdafs 0.1.0 left after a crash may hold dumps.
#pragma once

#include "fs/engine/engine.h"

// A slot file starts with this. Its data begins at position `base`; the records before `head` are
// finished, one may be begun after them, and those before `tail` are in the journal.
typedef struct {
    uint64_t id, base, head, begun, tail;
} Slot;

// Followed by label, command and path, and then the stored image, as in today's spool.
typedef struct {
    uint64_t position, session, run;
    int64_t linked;
    uint32_t pid, uid, gid, stored_size, image_size, first_gap;
    uint16_t label_size, command_size, path_size, starts_run;
} SlotRecord;

// Takes the dumps in, each once, and deletes that spool. Needs the engine's lock.
int released_spool_take_in(Engine *engine);
