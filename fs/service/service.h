// An engine with all that goes with it. The daemon of a mount, the host of a `run`, and a command
// that finds neither all start and stop it through these. Call them without the engine's lock.
#pragma once

#include "fs/mirror/mirror.h"
#include "fs/run/collector.h"
#include "fs/service/verbs.h"

typedef struct {
    const Home *home;  // the caller holds its lock
    const Verb *verbs; // the daemon's own, or NULL
    void *daemon;      // for those

    Engine *engine; // this and the mirror are NULL while it is closed
    Mirror *mirror;
    Collector *collector; // the caller may start one; service_stop ends it
} Service;

// Opens the engine.
int service_open(Service *service);

// Takes in what happened to DIR while no engine ran.
int service_take_in(Service *service, MirrorScope scope);

// Returns the reply.
json_t *service_answer(Service *service, const json_t *request);

// The first only closes the engine, if it is open; see engine_close for `live`. The second ends the
// collector, lets `finish` write DIR out if that is not NULL, and closes the engine. `finish` has
// the engine's lock.
int service_close(Service *service, View **live);
int service_stop(Service *service, int (*finish)(Mirror *mirror), View **live);
