// The instrumented processes of one `gcdafs run`. Their records arrive in any order, and one is
// forgotten as soon as it is known to have ended with all its dumps handed over.
#pragma once

#include "fs/base/json.h"
#include "fs/engine/engine.h"
#include "fs/run/live_processes.h"
#include "fs/run/spool_record.h"

typedef struct Processes Processes;

Processes *processes_new(void);
void processes_free(Processes *processes);

// See the functions of the same names in sessions.h.
Writer processes_writer(Processes *processes, const Handover *dump);
// It returns whether these were the first counts of their process.
bool processes_note(Processes *processes, const Handover *handover, bool is_hidden);

// Appends a LiveProcess for each that has not been seen to end.
void processes_list_live(const Processes *processes, GArray *live);

// `signal` may be 0.
void processes_note_death(Processes *processes, pid_t pid, int signal);

// Sets "lost" and "unwatched" in `result`, and logs the first if there is an engine.
void processes_report(Processes *processes, Engine *engine, bool some_may_run, json_t *result);
