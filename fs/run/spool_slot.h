// The engine's end of one slot of the spool. See spool_format.h.
#pragma once

#include "fs/run/spool_record.h"

typedef struct {
    char name[8];
    int fd; // -1 until a process has made the file
    SpoolSlot
        *shared;     // only the header is mapped: records are copied, so that none changes under us
    uint64_t cursor; // the records before it have been applied
} SlotReader;

SlotReader slot_reader_named(uint32_t number);

// Returns false if no process has used the slot yet. The cursor starts at the slot's tail.
bool slot_reader_open(SlotReader *slot, int directory);
void slot_reader_close(SlotReader *slot);

// The end of the finished records. If the owner has died in a dump, that record is finished too.
uint64_t slot_reader_head(SlotReader *slot);

// Copies whole records from the cursor on into `buffer`: one, or as many as fill a small batch. The
// last may be cut off. Returns -EBADMSG if the slot does not hold what its header says.
int slot_reader_fetch(const SlotReader *slot, uint64_t head, GByteArray *buffer);

// Deletes the file if it is empty and nobody owns it.
bool slot_reader_remove(SlotReader *slot, int directory);
