// What becomes of a label's earlier counts when it runs again. Under `gcdafs run --replace`, it
// loses them at its first dump. Which labels have done so is journaled with the loss itself, so an
// engine that takes over from a killed one goes on where that stopped.
#pragma once

#include "fs/engine/engine.h"

// Call it for every session; `parent` is the one around it, or 0. Waits.
int rerun_begin(Engine *engine, uint64_t session, uint64_t parent, bool replaces);
void rerun_end(Engine *engine, uint64_t session);
void rerun_end_all(Engine *engine);

// Whether some session replaces, so that Writer.started_in matters.
bool rerun_is_going(const Engine *engine);

// An object without counters cannot tell that a label has run with its new data, so any dump of
// the label counts; see object_mark_labels. For this and the next, the caller has reserved room.
void rerun_lift_marks(Engine *engine, const char *label, int64_t ran_at);

// Call it before a dump is added. It lifts the marks too.
void rerun_prepare(Engine *engine, const Writer *writer);
