// Takes the library's dumps out of the spool, each exactly once, and answers its requests. How far
// a ring has been read is a fact in the same journal frame as the dumps themselves.
//
// Start it only after mirror_take_in, which must see the tallies as a crash left them.
#pragma once

#include "fs/control/request.h"
#include "fs/mirror/mirror.h"

typedef struct Collector Collector;

// How the host of an unmounted DIR goes on when the command removes DIR or its store. Both are
// called on the collector's thread, while no other uses the engine.
typedef struct {
    // Closes the engine. With `delete_store`, it also deletes the store's files.
    void (*close)(void *context, bool delete_store);
    // Opens an engine on DIR as it is now and gives its mirror, or says why not and gives NULL.
    Mirror *(*open)(void *context);
    void *context;
} StoreKeeper;

// Call these without the engine's lock.

// Takes in what an earlier engine left, if anything.
int collector_recover(Mirror *mirror);

// The same, and from then on takes dumps: on a thread of its own, and in every engine_enter.
// `keeper` is NULL for a mount.
int collector_start(Mirror *mirror, const StoreKeeper *keeper, Collector **started);

// Returns when the last session has ended, or if none begins. From then on none can.
void collector_await_end(Collector *collector);

// Turns the library away, takes in the rest and frees it. Call it before the last write-out.
// `collector` may be NULL.
void collector_stop(Collector *collector);

// Keeps the engine from being replaced until the release, and returns it. NULL while the command
// has the store removed; "run-end" is then answered by the third.
Engine *collector_hold(Collector *collector);
void collector_release(Collector *collector);
json_t *collector_answer_without_store(Collector *collector, const json_t *request);

// The rest need the engine's lock.

// After the whole directory was read or written.
void collector_follow_directory(Collector *collector);

// In these three, `collector` is NULL for an engine that takes no dumps.

// {"session", "parent"}: hexadecimal ids. With {"fresh"}, it resets all, or all {"below"} a
// directory. For {"replace"}, see rerun.h. The session lasts as long as the connection. Gives
// {"mounted", "spool", "replaces"}, where the last tells that the engine knows how, or
// fails with EAGAIN if the engine is ending.
int collector_begin_session(Collector *collector, const Request *request);

// {"label"}, which is optional. Takes the counts of the running processes, and waits. Gives
// {"flushed": how many, "missed": [{"pid", "command", "cause"}]}.
int collector_flush(Collector *collector, const Request *request);

// {"session", "command", "signal", "orphans"}, as in CommandEnd. Writes out, and gives {"mounted"}
// with what sessions_end_command gives.
int collector_end_command(Collector *collector, Mirror *mirror, const Request *request);
