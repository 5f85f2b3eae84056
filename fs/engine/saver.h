// The thread that moves changes from the journal to the store. It also takes the periodic
// snapshots. Call everything but saver_new, saver_start and saver_free with the engine's lock.
#pragma once

#include "fs/engine/engine_private.h"

// Opens the store for writing, and makes it if there is none.
int saver_new(Engine *engine, Saver **saver);
int saver_start(Saver *saver, uint64_t stored_frame);
void saver_free(Saver *saver);

// Tells it that frames were written.
void saver_notice(Saver *saver);

// Queues a checkpoint if anything changed, and returns the last frame.
uint64_t saver_cut(Saver *saver);

// Waits until that frame, which was cut, is stored, or until an attempt has failed.
int saver_wait(Saver *saver, uint64_t frame);

// See engine_throttle and engine_has_notes_due.
void saver_throttle(Saver *saver);
bool saver_has_notes_due(const Saver *saver);

// An error if the store cannot be written and too much is waiting for it.
int saver_check_backlog(const Saver *saver);

// Why the last checkpoint failed, or NULL.
const char *saver_problem(const Saver *saver);
