// The writing end of the spool. One thread at a time may use a Slot.
#pragma once

#include "tools/preload/gaps.h"
#include "tools/preload/preload.h"

// Start from all zero. Its mappings are not inherited by fork.
typedef struct {
    uint8_t *at, *end; // room for more of the open record's image, which anyone may fill
    SpoolBell *bell;
    SpoolSlot *shared;
    size_t size;               // of the mapping
    size_t mapped_to, written; // how far its pages are ready, and how many bytes were made so
    ino_t inode;
    uint32_t number;
    size_t record_offset, image_offset; // of the open record, in the mapping
    Gaps gaps;
} Slot;

// Opens a record, which `record` describes but for its position and sizes. Waits while the spool
// is full. Returns false if no engine takes dumps or there is no room on the disk.
bool slot_begin(Slot *slot, SpoolRecord record, const char *command, const char *place);

// Adds to the open record's image. Returns false if there is no room.
bool slot_append(Slot *slot, const void *bytes, size_t size);

static inline uint8_t *slot_image(const Slot *slot)
{
    return (uint8_t *)slot->shared + slot->image_offset;
}

static inline size_t slot_image_size(const Slot *slot)
{
    return (size_t)(slot->at - slot_image(slot)) + slot->gaps.saved;
}

// Closes the record. From now on the dump outlives the process, whatever happens to it.
void slot_commit(Slot *slot, int64_t linked);
