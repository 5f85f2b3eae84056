// Shared by the files that make up the collector.
#pragma once

#include "fs/run/collector.h"
#include "fs/run/descriptions.h"
#include "fs/run/lagging.h"
#include "fs/run/sessions.h"
#include "fs/run/spool.h"

// What a process waits for.
typedef struct {
    RecordKind kind;
    char *path, *outside;
    uint32_t ring;
    uint64_t end;     // of its record
    ProcessId sender; // This and the next two are for a kill.
    pid_t target;
    uint32_t ticket;
} LibraryRequest;

// The engine's lock guards it, or `lock_without_engine` while there is none.
struct Collector {
    Engine *engine;
    Mirror *mirror;
    pthread_rwlock_t engine_in_use; // comes first in the order of locks
    pthread_mutex_t lock_without_engine;
    StoreKeeper keeper;
    bool mounted;
    pthread_t thread;

    Spool *spool;               // a mount has none between runs; only the thread takes it away
    Descriptions *descriptions; // of the spool; NULL until they are needed
    bool awaits_session; // the spool was adopted, so processes of unknown sessions may use it
    bool stopping;
    bool stuck;        // the journal cannot be written, so the library is turned away
    bool has_given_up; // no engine could be opened
    Sessions *sessions;
    GQueue requests;
    GByteArray *image;

    // While a dump waits for its notes without the lock, no other thread may take records.
    int64_t waiting_since; // 0 if none does
    bool may_not_wait;     // for the thread that is taking records now
    bool has_reported_wait;
    uint32_t removing_stand_ins; // threads

    Lagging *lagging;
    bool modules_lag; // Their files and indexes are written only by a sync of all.
    int64_t last_dump, next_idle_write;

    // For the host's main thread. It comes last in the order of locks.
    pthread_mutex_t end_lock;
    pthread_cond_t end_changed;
    uint32_t session_count;
    bool has_had_session, is_ending;
};

void collector_enter(Collector *collector);
void collector_leave(Collector *collector);

// The last Ending that views show. It needs the lock.
Ending collector_last_ending(const Collector *collector);

// In collector_flush.c. It needs the lock.
void collector_prepare_kill(Collector *collector, const LibraryRequest *request);

// In collector_spool.c. All need the lock.

// Makes the spool, or announces the one there is to a new engine.
int collector_open_spool(Collector *collector);
void collector_adopt_spool(Collector *collector);
void collector_close_spool(Collector *collector, bool keep_file);

// Takes every record so far, and queues the requests. Waits. -EAGAIN if a dump needs an engine.
int collector_drain_fully(Collector *collector);

// The same, but it costs one load if there is no news, and gives up on a dump whose notes hang.
void collector_drain(Collector *collector);

// In collector_requests.c. All need the lock.

// Answers the oldest. Returns false, and leaves it, if it takes the store away or needs a new one.
bool collector_answer_request(Collector *collector);
void collector_finish_request(Collector *collector);

// Writes a few files, if no dump has come for a while. Returns whether there is more to do at once.
bool collector_write_when_idle(Collector *collector);
void collector_write_all(Collector *collector);

// Tells the library whether it must ask before a file is read.
void collector_publish_lag(Collector *collector);
