// The changes since the last checkpoint, in numbered, checksummed frames.
//
// A frame is replayed whole or not at all. Once journal_flush has succeeded, the death of the
// process cannot lose it. The journal is never synced: after a power loss, replay stops at the
// first frame that is missing, and what had to be durable is in the store.
#pragma once

#include "merge/base/base.h"

#include <inttypes.h>

typedef struct Journal Journal;
typedef void FrameVisitor(uint64_t frame, Span changes, void *context);

// Replays the frames after `stored`, then goes on from there.
int journal_open(int store_directory, uint64_t stored, FrameVisitor *replay, void *context,
                 Journal **journal);
void journal_close(Journal *journal);

// Adds the number of frames that would be replayed. `lost_frame` gets the number of one that keeps
// later ones from being replayed, or 0. Only reads.
int journal_inspect(int store_directory, uint64_t stored, uint64_t *frames, uint64_t *lost_frame);

#define JOURNAL_LOST_FRAME \
    "entry %" PRIu64 " of the journal is damaged or missing, so the later ones are left out"

// Makes sure that `size` more bytes will fit on the disk, and that nothing earlier is still
// unwritten.
int journal_reserve(Journal *journal, size_t size);

// Append changes to this.
GByteArray *journal_buffer(Journal *journal);
uint64_t journal_open_frame(const Journal *journal);

// Ends the open frame, unless it is empty, and writes it. After a failure the next call tries
// again.
int journal_flush(Journal *journal);

// Later frames go to a new file, so that the next checkpoint can delete this one.
void journal_rotate(Journal *journal);
uint64_t journal_bytes_since_rotation(const Journal *journal);

// Moves to `names` the files that hold no frame after `stored`, for the caller to delete.
void journal_release(Journal *journal, uint64_t stored, GPtrArray *names);
