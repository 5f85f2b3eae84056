// The state with its journal and its store. It runs with or without a mount.
//
// One lock guards everything reachable from here. A request enters, reserves room in the journal,
// applies its changes, and leaves; all that it applied is one atomic frame. Compressing, writing
// the store and syncing happen on the saver's thread, without the lock.
//
// Every function here needs the lock, and asserts that, unless its comment says otherwise. Those
// marked "waits" let go of it meanwhile: find nodes again afterwards.
//
// Nothing outside DIR is read with the lock. Copy what the reading needs, step out, read, step in,
// find the node again, and only then apply.
#pragma once

#include "fs/base/writer.h"
#include "fs/engine/state.h"

typedef struct Engine Engine;

// These three are called without the lock.

// The caller holds the home's lock. Recovers what a crash left in the journal.
int engine_open(const Home *home, Engine **engine);

// Saves, unless that fails: then the journal keeps it all. No other thread may use the engine.
// If `live` is not NULL, it gets the live view, without its labels.
int engine_close(Engine *engine, View **live);

// Locks, and takes in the dumps that wait at the source.
void engine_enter(Engine *engine);

// Flushes and unlocks. Returns `status` if that is an error, or else the result of the flush.
int engine_leave(Engine *engine, int status);

// For slow work that needs no state. The second is for work that is quick unless a filesystem
// hangs. Both end the frame. The third takes the lock again, and nothing else.
void engine_step_out(Engine *engine);
void engine_step_out_briefly(Engine *engine);
void engine_step_in(Engine *engine);

// For long work with the lock: steps out and in again if another thread wants it. So it may wait.
void engine_give_way(Engine *engine);

// They wait until the saver has stored a batch or failed to, or until someone calls the third.
void engine_await(Engine *engine);
void engine_await_until(Engine *engine, int64_t time);
void engine_wake_waiters(Engine *engine);

// These two never change, and need no lock. The second is the writer of the engine's own changes.
const Home *engine_home(const Engine *engine);
const Writer *engine_self(const Engine *engine);

const State *engine_state(const Engine *engine);

static inline Tree *engine_tree(const Engine *engine)
{
    return engine_state(engine)->live->tree;
}

// Somewhere that dumps wait until the engine takes them. Any function may be NULL.
typedef struct {
    // Called by engine_enter. It may wait.
    void (*take_waiting)(void *context);
    // Called for every dump, from whatever source. `path` is NULL for one that was rejected.
    void (*count)(void *context, const Writer *writer, const char *path);
    // Called for each object that loses a label.
    void (*note_loss)(void *context, const Node *node);
    // Called for every file of an unknown version, which is 0 for modules that cannot be merged.
    // Returns whether it will tell the user.
    bool (*note_left_out)(void *context, const char *path, uint32_t version);
    void *context;
} DumpSource;

void engine_set_source(Engine *engine, DumpSource source);

typedef enum { WAIT_LONG, WAIT_USUALLY_BRIEF } WaitKind;

// The function is called on a thread that is about to wait, so that another can take over its work.
void engine_before_waiting(Engine *engine, void (*call)(WaitKind kind));

// Call it before the first change of a request, with the size of the data that they carry. If it
// fails, the disk is full or broken or memory is short, and the request is refused with nothing
// changed.
int engine_reserve(Engine *engine, size_t size);

// Only the part about memory.
int engine_afford(Engine *engine, size_t size);

// Why new dumps are refused or cannot be stored, or NULL. The caller frees it.
char *engine_problem(Engine *engine);

// Applies and journals a change, at the present time unless it has one.
G_GNUC_WARN_UNUSED_RESULT int engine_try(Engine *engine, Change change);

// The same for a change that cannot fail, because the caller has just seen that it fits the state.
void engine_apply(Engine *engine, Change change);

// Ends the frame. From here on, `kill -9` cannot lose it.
int engine_flush(Engine *engine);

// The number of the frame that the next change goes into.
uint64_t engine_next_frame(const Engine *engine);

// Waits until all changes so far are in the store, and so survive a power loss.
int engine_save(Engine *engine);

// The same in two steps. The first gives the frame for the second, and only the second waits.
uint64_t engine_begin_saving(Engine *engine);
int engine_await_saved(Engine *engine, uint64_t frame);

// How much has been journaled since a checkpoint last began.
uint64_t engine_unsaved_bytes(const Engine *engine);

// For those who bring much data: waits while the saver is far behind.
void engine_throttle(Engine *engine);

// Notes stay in memory until they are stored. If this is true, whoever brings many should flush and
// throttle. It is false while the store cannot be written, since then that would not help.
bool engine_has_notes_due(const Engine *engine);

// No label is freed between these two, so a request may keep their numbers while it waits.
void engine_hold_labels(Engine *engine);
void engine_release_labels(Engine *engine);

void engine_set_fact(Engine *engine, const char *key, Span value);
void engine_set_fact_number(Engine *engine, const char *key, uint64_t number); // 0 deletes it

// Adds to the writer's line of this kind in the log.
void engine_log(Engine *engine, EventKind kind, const Writer *writer, const char *detail,
                uint64_t objects);
