// The files through which the preload library hands dumps to the engine. Needs only libc.
//
// The spool is a directory in the store, with one bell and numbered slots, all shared by mmap. A
// dumping process owns a slot by flock and appends records to it; the next process carries on
// behind them. Positions in a slot only ever rise:
//
//     base <= tail <= head <= begun
//
// `base` lies at the start of the slot's data. Records before `head` are finished, and those before
// `tail` are in the journal. The owner may move `base` up to `head` only when `tail` has reached
// it, so the engine needs no lock to read what lies between.
#pragma once

#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SPOOL_DIRECTORY "spool"
#define SPOOL_BELL "bell"
#define SPOOL_VERSION 2U

// "SESSION:DIR", with the session in hexadecimal and DIR free of symlinks.
#define SPOOL_VARIABLE "GCDAFS_RUN"

enum {
    SPOOL_SLOTS_MAX = 4096,
    SPOOL_TEXT_MAX = 4098, // with the NUL; holds a label just past the limit, to be refused
    SPOOL_IMAGE_MAX = 256 << 20,
};

enum {
    BELL_SERVING = 1 << 0,   // an engine takes dumps, unless its lock on the bell is gone
    BELL_PLAIN = 1 << 1,     // DIR is not mounted, so readers must ask for a write-out
    BELL_NEWS = 1 << 2,      // a slot has changed since the engine last looked
    BELL_URGENT = 1 << 3,    // a slot is full
    BELL_UNWRITTEN = 1 << 4, // the engine holds dumps that DIR lacks
    BELL_CLOSING = 1 << 5,   // for the engine's own thread
};

typedef struct {
    uint32_t version;
    _Atomic uint32_t state; // BELL_*; the engine sleeps on it
    _Atomic uint32_t slots; // one more than the highest slot in use
} SpoolBell;

// The data follows it. All zero is an empty slot.
typedef struct {
    _Atomic uint64_t id; // tells this file from earlier ones of its name
    _Atomic uint64_t base, head, begun;
    _Atomic uint64_t tail; // the one field that the engine writes without owning the slot
} SpoolSlot;

// Followed by label, command and path, each with its NUL, and then the stored image. The texts
// together and the image are each padded to 8 bytes.
typedef struct {
    uint64_t position; // so that bytes from before a rewind never pass for a record
    uint64_t session, run;
    int64_t linked;
    uint32_t pid, uid, gid;
    uint32_t stored_size; // 0 until the dump is finished
    uint32_t image_size;  // with its gaps filled
    uint32_t first_gap;   // an offset in the stored image, or 0 if there is none
    uint16_t label_size, command_size, path_size;
    uint16_t starts_run; // 1 in the first record of a run
} SpoolRecord;

// Stands in a stored image for a stretch of zero bytes.
typedef struct {
    uint32_t zeros;
    uint32_t next; // the offset of the next gap, or 0
} SpoolGap;

static inline size_t spool_padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

static inline size_t spool_image_offset(const SpoolRecord *record)
{
    return spool_padded(sizeof *record + record->label_size + record->command_size +
                        record->path_size);
}

// For a slot's new owner: a dump that the last one died in becomes a record with no image.
static inline void spool_close_abandoned(SpoolSlot *slot)
{
    if (slot->begun > slot->head)
        slot->head = slot->begun;
}

// Costs a system call only for the first to set these bits.
static inline void spool_ring(SpoolBell *bell, uint32_t bits)
{
    if ((bell->state & bits) != bits && (atomic_fetch_or(&bell->state, bits) & bits) != bits)
        syscall(SYS_futex, &bell->state, FUTEX_WAKE, 1, NULL, NULL, 0);
}
