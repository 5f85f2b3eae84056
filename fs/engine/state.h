// All that the journal and the store keep, in memory. Only state_apply changes it.
#pragma once

#include "fs/store/change.h"
#include "fs/store/progress.h"
#include "fs/store/store.h"

// The store's name among shards. It is forgotten when counts are lost, or the store is copied.
#define FACT_SHARD "shard"

// How many labels the last sweep left; see label_sweep.h.
#define FACT_LABELS_KEPT "labels-kept"

typedef struct {
    View *live;
    Labels *labels; // of every snapshot too
    Blobs *blobs;
    GHashTable *facts;    // key -> GBytes: small records of other modules
    GPtrArray *snapshots; // oldest first
    StoreProgress progress;
    Store *store; // for reading

    // The last frame that may have changed what untouched nodes show, as settings and moves do.
    uint64_t last_wide_change;

    // What the next checkpoint will write.
    Batch *next;
    GArray *dirty;         // NodeIds
    GQueue batches;        // cut, but not yet stored; oldest first
    uint64_t last_restore; // until this frame is stored, the live tree needs that snapshot

    // For rerun.h: the NodeIds of at least those objects that mark labels.
    GArray *marking_objects;
    bool knows_marking_objects;

    // For label_sweep.h.
    bool labels_swept; // since a snapshot was last deleted
    bool sweeping_labels;
    uint32_t label_holders; // requests that hold numbers of labels while they wait
} State;

// Clear `state` afterwards, whatever the result.
int state_load(State *state, const Home *home);
void state_clear(State *state);

// Fails only if the change does not fit the state, or needs something damaged from the store.
int state_apply(State *state, const Change *change);

// Queues all that changed, up to and including `progress.frame`, for the saver.
Batch *state_cut(State *state);

// For the handlers of changes: call it before changing a node. The second is for a change that no
// view shows.
void state_touch(State *state, Node *node);
void state_touch_quietly(State *state, Node *node);
void state_set_fact(State *state, const char *key, Span value);

// Whether the live view is sure to show this object as it did after that frame, at the same path.
bool state_shows_same_since(const State *state, const Node *node, uint64_t frame);

// Empty if there is no such fact.
Span state_fact(const State *state, const char *key);
uint64_t state_fact_number(const State *state, const char *key);

// An import is journaled with the numbers of its labels. After a sweep, version 0.1.0 would number
// new labels otherwise, so from then on neither it nor this version replays the other's imports.
Op state_import_op(const State *state);

// What follows `prefix` in the keys that start with it, sorted. The caller frees the array.
GPtrArray *state_fact_names(const State *state, const char *prefix);

// Whether the plain directory has a file of ours at this path.
bool state_has_written(const State *state, const char *path);

// Each gives NULL if there is none.
const Snapshot *state_snapshot_named(const State *state, const char *name);
const Snapshot *state_snapshot_at(const State *state, uint64_t generation);
const Snapshot *state_newest_snapshot(const State *state);

// Whether a snapshot holds everything up to this frame.
bool state_is_held(const State *state, uint64_t frame);
