// The state with its journal and its store. It runs with or without a mount.
//
// One lock guards everything reachable from here. A request enters, reserves room in the journal,
// applies its changes, and leaves; all that it applied is one atomic frame. Compressing, writing
// the store and syncing happen on the saver's thread, without the lock.
//
// Functions marked "waits" let go of the lock meanwhile: find nodes again afterwards.
#pragma once

#include "fs/engine/state.h"
#include "fs/store/journal.h"

#include <pthread.h>

typedef struct Saver Saver;
typedef struct Collector Collector;

// How far this engine has got with marking the plain directory as being written.
typedef enum { MARK_NONE, MARK_JOURNALED, MARK_DURABLE } WritingMark;

// On whose behalf something happens.
typedef struct {
    uint64_t run; // the same for all that one process does between two execs
    pid_t pid;
    uid_t uid;
    gid_t gid;
    const char *command, *label; // each may be NULL
    int64_t linked;   // when its newest executable or library was written; 0 if not looked up
    uint64_t session; // of the `gcdafs run` whose library took the dump; 0 for other ways in
    bool starts_run;
    // Its working directory and executable, or NULL if only /proc can tell.
    const char *directory, *program;
} Writer;

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t progress; // the saver stored a batch or failed to, or a write-out ended
    const Home *home;
    State state;
    Journal *journal;
    Saver *saver;
    Collector *collector; // NULL unless it takes dumps from the preload library
    GByteArray *packed;   // scratch for a dump on its way to the journal
    Writer self;
    int journal_error; // of the last attempt to write it
    bool short_of_memory;
    struct {
        int error;
        int64_t first, last;
    } refusals; // of dumps, not yet in the log

    // Called on a thread that is about to be slow, so that another can take over its work.
    void (*before_waiting)(void);

    GQueue frozen;             // snapshots in memory, the one used last first
    GHashTable *source_hashes; // by file signature
    int64_t last_destruction;  // of counts
    int64_t unheld_since;      // when the live state began to differ from the newest snapshot
    NodeId last_seen_shown;    // spares most resets a search for an object that has counts left
    bool mirroring;
    WritingMark writing_mark;
    Compressor *compressor;  // for what the mirror remembers of files; made when first needed
    bool names_made_at_once; // every dump has had its file, so one that is gone took all with it
    bool scan_due;           // a build has run whose tree may not have been searched for notes
    View **heir;             // if set, it gets the live view at the close, without its labels
} Engine;

// The caller holds the home's lock. Recovers what a crash left in the journal.
int engine_open(const Home *home, Engine **engine);

// Saves, unless that fails: then the journal keeps it all. No other thread may use the engine.
int engine_close(Engine *engine);

// Locks, and takes in the dumps that wait in the spool.
void engine_enter(Engine *engine);

// Flushes and unlocks. Returns `status` if that is an error, or else the result of the flush.
int engine_leave(Engine *engine, int status);

// Call it before the first change of a request, with the size of the data that they carry. If it
// fails, the disk is full or broken or memory is short, and the request is refused with nothing
// changed.
int engine_reserve(Engine *engine, size_t size);

// Only the part about memory.
int engine_afford(Engine *engine, size_t size);

// Applies and journals a change, at the present time unless it has one.
int engine_apply(Engine *engine, Change change);

// Ends the frame. From here on, `kill -9` cannot lose it.
int engine_flush(Engine *engine);

// Waits until all changes so far are in the store, and so survive a power loss.
int engine_save(Engine *engine);

// For slow work that needs no state.
void engine_step_out(Engine *engine);
void engine_step_in(Engine *engine);

// Waits for the next `progress`.
void engine_await(Engine *engine);

void engine_set_fact(Engine *engine, const char *key, Span value);
void engine_set_fact_number(Engine *engine, const char *key, uint64_t number); // 0 deletes it

// Adds to the writer's line of this kind in the log.
void engine_log(Engine *engine, EventKind kind, const Writer *writer, const char *detail,
                uint64_t objects);

static inline Tree *engine_tree(const Engine *engine)
{
    return engine->state.live->tree;
}
