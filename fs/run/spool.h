// Takes the preload library's dumps out of the spool, each exactly once: how far a slot has been
// read is a fact in the same journal frame as the dumps themselves.
//
// Start or recover it only after mirror_take_in, which must see the tallies as a crash left them.
#pragma once

#include "fs/engine/engine.h"

// Takes in what an earlier engine left, if anything. Call it without the engine's lock.
int spool_recover(Engine *engine);

// The same, and from then on takes dumps: on a thread of its own, and in every engine_enter.
// `mounted` says that readers need no write-out. Call it without the engine's lock.
int spool_start(Engine *engine, bool mounted);

// Turns the library away and takes in the rest. Call it without the engine's lock, and before the
// last write-out.
void spool_stop(Engine *engine);

// The rest need the engine's lock.

// Costs one load if there is no news. Waits.
void spool_drain(Spool *spool);

// Looks at every slot, and so also finds the dumps whose writers died in them. Waits.
void spool_drain_fully(Spool *spool);

bool spool_is_mounted(const Spool *spool);

// Tells the library that the plain directory has caught up.
void spool_written_out(Spool *spool);
