// Format 1 kept the spool in the store, so one that gcdafs 0.1.0 left after a crash may hold dumps.
#pragma once

#include "fs/engine/engine.h"
#include "fs/run/spool_record.h"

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

// Reads the record at a position of a file that holds at least a Slot. Returns its size, or 0 if it
// is damaged. Of `handover`, only the image and those three texts are set.
size_t released_spool_parse(Span file, uint64_t position, SlotRecord *record, Handover *handover);

// Takes the dumps in, each once, and deletes that spool. Needs the engine's lock.
int released_spool_take_in(Engine *engine);
