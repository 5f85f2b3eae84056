// Has the counts of running processes taken, for a flush or before a SIGKILL. A process of its own
// does that, since it must become their tracer and their user: see tools/capture/taker.h.
#pragma once

#include "fs/run/live_processes.h"
#include "fs/run/spool.h"

// Its first argument. Then come a TakerMode's number, the label or "", and each process as
// "PID:RUN:ADDRESS" in hexadecimal. It prints a digit for each: a TakerResult.
#define TAKER_COMMAND "--take-counts"

typedef enum { TAKER_FLUSH, TAKER_FLUSH_EVEN_IF_BUSY, TAKER_BEFORE_KILL } TakerMode;

// Runs it and waits, so call it without the engine's lock. `processes` holds LiveProcess, and gets
// their results. `label` may be NULL.
void takers_run(TakerMode mode, const char *label, GArray *processes);

// Does that on a thread, and then marks the killer's ticket. Takes `processes`, which may be empty.
void takers_start_for_kill(Spool *spool, uint32_t ticket, GArray *processes);
