// What each `gcdafs run` has brought in, and the requests that it and its library make.
#pragma once

#include "fs/control/requests.h"

GQueue *sessions_new(void);
void sessions_free(GQueue *sessions);

// Counts an accepted image, or with `node` NULL a rejected one. One that came without the library
// counts for every session.
void sessions_count(Engine *engine, const Writer *writer, const Node *node);

// {"session", "parent"}: hexadecimal ids. Gives {"mounted"}.
RequestHandler answer_run_begin;

// {"session"}. Writes out, and gives {"mounted"} with the counts, unless this engine never saw the
// session begin.
RequestHandler answer_run_end;

// Brings an unmounted DIR up to date, or with {"listing"} only if the list of that directory would
// be wrong. What it has to say is kept for the sessions' ends.
RequestHandler answer_catch_up;

// Does nothing but enter the engine.
RequestHandler answer_drain;
