// Shared by the files that make up the engine.
#pragma once

#include "fs/engine/engine.h"
#include "fs/engine/module_watch.h"
#include "fs/engine/notes/source_hashes.h"
#include "fs/engine/programs.h"
#include "fs/store/journal.h"

#include <pthread.h>

typedef struct Saver Saver;

// The lock guards all of it.
struct Engine {
    pthread_mutex_t lock;
    _Atomic uint32_t contenders; // threads that are blocked on the lock
    pthread_cond_t progress;     // see engine_await
    const Home *home;
    Writer self;
    State state;
    Journal *journal;
    Saver *saver;
    DumpSource source;
    void (*before_waiting)(WaitKind kind);
    int journal_error; // of the last attempt to write it
    bool short_of_memory;

    int64_t started;
    Origin inherited; // the store's origin at that time; 0 for a new store
    bool may_be_copy; // The store was last used in another place, or before a reboot.

    // Intake reuses their memory from one dump to the next.
    Counts *parsed; // NULL while a dump is using it
    GByteArray *packed;
    ReadPrograms *programs;
    GHashTable *unknown_versions; // those that were logged; NULL until there is one

    // For intake_modules.c.
    Counts parsed_module;
    ModuleWatch *module_watch;
    GHashTable *told_of_modules; // what the user has heard; NULL until there is something

    GQueue cached_snapshots;  // the one used last first
    int64_t last_destruction; // of counts
    int64_t unheld_since;     // when the live state began to differ from the newest snapshot
    NodeId last_seen_shown;   // saves most resets a search for an object that has counts left

    // For notes/.
    SourceHashes *source_hashes; // has a lock of its own
    bool scan_due;               // a build has run whose tree may not have been searched for notes
};

// Unlike engine_step_out, this does not end the frame.
void engine_unlock(Engine *engine);
