// What resets have dropped, by path, so that an import does not bring it back. Only counts that
// other stores may hold are remembered.
#pragma once

#include "fs/engine/state.h"

// Of the tallies of one origin and label, those up to `sequence` were dropped.
typedef struct {
    TallyKey key; // Its `unwritten` is false.
    uint64_t sequence;
} DroppedTally;

// Call it whenever counts leave the store or enter it.
void dropped_count_exchange(State *state);
bool dropped_has_exchanged(const State *state);

// Call it before object_drop, with the same filter.
void dropped_remember(State *state, const Node *node, TallyFilter *is_dropped, const void *context);

// The dropped tallies of a path, sorted. The caller frees the array.
GArray *dropped_at(const State *state, const char *path);
bool dropped_includes(const GArray *dropped, const StoredTally *stored);

// The same for a label that is dropped from all objects. One record serves for them all.
void dropped_remember_label(State *state, const char *label, Origin origin, uint64_t sequence);
bool dropped_with_label(const State *state, const StoredTally *stored);

// Removes from a set of LabelIds those that any path remembers.
void dropped_strike_labels(const State *state, GHashTable *labels);
