// What one checkpoint writes to the store: everything that changed since the one before.
#pragma once

#include "fs/tree/node.h"

// A snapshot is the tree as one checkpoint left it.
typedef struct {
    uint64_t generation; // the journal frame of that checkpoint
    char *name, *reason;
    int64_t time;
    bool automatic;
    uint64_t added; // compressed bytes stored since the snapshot before; only as loaded
} Snapshot;

Snapshot *snapshot_copy(const Snapshot *snapshot);
void snapshot_free(Snapshot *snapshot);

// The values are stored.
typedef enum {
    EVENT_RUN,
    EVENT_REJECT,
    EVENT_RESET,
    EVENT_REPLACE,
    EVENT_RESTORE,
    EVENT_SNAPSHOT,
    EVENT_IMPORT,
    EVENT_LOST,    // an instrumented process left no counts
    EVENT_UNKNOWN, // a file was left to its runtime, for its version
    EVENT_KINDS,
} EventKind;

extern const char *const event_names[EVENT_KINDS];

// The store keeps the reason for a snapshot as text. These two are the only ones that know the form
// of one that is taken before counts are lost. The caller frees the first's result. The second
// gives EVENT_KINDS for any other snapshot.
char *snapshot_reason_before(EventKind loss);
EventKind snapshot_loss_after(const Snapshot *snapshot);

// A line of the log. Events of one kind and key add up to one line.
typedef struct {
    EventKind kind;
    uint64_t key;
    int64_t time;
    pid_t pid;
    char *command, *label, *detail; // each may be NULL
    uint64_t objects, rejected;
} Event;

void event_free(Event *event);

// The same for the detail of an EVENT_REJECT. The caller frees the first's result, and the path
// that the second gives, which is NULL if the detail is damaged.
char *rejection_detail(const char *path, const char *cause);
char *rejection_path(const Event *event, const char **cause);

typedef struct {
    Digest digest;
    UnsavedBlob blob; // It has no bytes if an earlier checkpoint stored it.
} Reference;

// A small record is mostly hashes, and is unpacked by every command.
enum { RECORD_WORTH_COMPRESSING = 2048 };

// One node as the checkpoint saw it. Encoding is put off until the saver gets to the row, or until
// the node is about to change, whichever comes first; so cutting a batch is cheap.
struct Row {
    NodeId id;
    Node *node; // set until it is captured
    bool exists;
    NodeId parent; // 0 for none
    NodeKind kind;
    char *name;
    GBytes *record;
    size_t plain_size; // set once the record is compressed
    GArray *references;
    uint64_t frame;
};

void row_capture(Row *row, Blobs *blobs);

typedef struct {
    uint64_t frame;     // it holds the journal up to and including this frame
    GPtrArray *rows;    // of Row
    GHashTable *facts;  // key -> GBytes; empty for one to delete
    GHashTable *labels; // number -> name, or NULL for one that was freed
    uint32_t label_count;
    GPtrArray *events;     // of Event, oldest first
    GHashTable *event_set; // the same, by kind and key
    size_t notes_size;     // of those newly read from disk, which wait in memory
    GArray *dropped;       // generations of snapshots to delete
    Snapshot *snapshot;    // NULL for a plain checkpoint
    GBytes *settings;      // of the snapshot
} Batch;

Batch *batch_new(void);
void batch_free(Batch *batch);

// The event of this kind and key. A new one has no time yet.
Event *batch_event(Batch *batch, EventKind kind, uint64_t key);
