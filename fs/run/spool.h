// The engine's end of the spool: see spool_format.h. One thread at a time may use it, except that
// any may use `header`.
#pragma once

#include "fs/run/spool_names.h"
#include "merge/base/base.h"

typedef struct {
    uint64_t cursor;      // the records before it have been taken
    GByteArray *streamed; // the start of a record that is larger than the ring
    uint32_t owner;       // as last seen
    int64_t owned_since;
} RingReader;

typedef struct {
    char *name;          // SPOOL in SPOOL_VARIABLE
    int fd;              // locked, which tells the library that the engine lives
    SpoolHeader *header; // only it and the names are mapped: records are copied, so that none
                         // changes under us
    RingReader rings[SPOOL_RINGS_MAX];
    GByteArray *buffer;
} Spool;

int spool_create(Spool **spool);

// Takes over one that an engine of this very store has left. NULL if there is none, as on another
// host, after a reboot, or in a copy of the store. The cursors start at the rings' tails.
Spool *spool_adopt(const char *name, int store);

// The first leaves the file for another engine to adopt.
void spool_close(Spool *spool);
void spool_destroy(Spool *spool);

// Tells the library which directory and store the engine has. -1 stands for none.
void spool_set_home(Spool *spool, int directory, int store);

// Gives the bytes from the cursor on: whole records, of which there may be none, and perhaps the
// start of another. They last until the next call. -EBADMSG, with what was there, if the ring does
// not hold what it should; the cursor has then moved past that.
int spool_fetch(Spool *spool, uint32_t number, Span *bytes);

// Gives the room before the cursor back to the writers.
void spool_release(Spool *spool, uint32_t number);

bool spool_has_records(const Spool *spool);

// Each does nothing if there are as many as there can be, or if memory is short.
void spool_add_ring(Spool *spool);
void spool_add_names(Spool *spool);

// Frees the rings of writers that were killed while they held one.
void spool_free_abandoned(Spool *spool);

void spool_set_has_counts(Spool *spool, const char *place, bool has_counts);

// The verdict on a dump of a version that the engine is not sure of. Its process waits for it.
void spool_set_left_out(Spool *spool, const char *place, bool left_out);

// For descriptions.h. The second appends, and the third gives all that was saved.
void spool_set_described(Spool *spool, uint64_t name_key, uint64_t key);
int spool_save_descriptions(Spool *spool, Span bytes);
GByteArray *spool_read_descriptions(const Spool *spool);

// Tells processes who the engine is, and whether they must allow it to trace them.
void spool_name_engine(Spool *spool);

// Wakes the processes that wait for room or for an answer. The second answers a killer first.
void spool_announce_progress(Spool *spool);
void spool_finish_ticket(SpoolHeader *header, uint32_t ticket);

// The engine's thread sleeps in the second until the time is up, or SPOOL_URGENT or SPOOL_CLOSING
// is set by the library or by the first.
void spool_wake(Spool *spool, uint32_t bits);
void spool_sleep(Spool *spool, int64_t nanoseconds);
