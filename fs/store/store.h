// The SQLite database: every version of every node that the live tree or a snapshot holds.
//
// A version lives from the checkpoint that wrote it (`born`) to the one that replaced it (`died`).
// A snapshot is only a number between the two, so it costs what changed and nothing more.
//
// A Store is one connection, for one thread at a time. Readers in any process see whole
// checkpoints.
#pragma once

#include "fs/base/compression.h"
#include "fs/base/home.h"
#include "fs/store/batch.h"
#include "fs/tree/view.h"

typedef struct Store Store;

#define STORE_FORMAT 2
#define LIVE_GENERATION ((uint64_t)INT64_MAX - 1)

typedef enum {
    STORE_READ,
    STORE_INSPECT, // leaves the files as they are
    STORE_WRITE,   // for the holder of the home's lock; makes a new store if there is none
} StoreAccess;

// Refuses a newer format, untouched.
int store_open(const Home *home, StoreAccess access, Store **store);
void store_close(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_close)

bool store_exists(const Home *home);

// From now on this connection sees the store as it is now, whatever is written later.
int store_hold(Store *store);

// An empty table for store_load_facts.
GHashTable *facts_new(void);

int store_load_labels(Store *store, Labels *labels);
int store_load_facts(Store *store, GHashTable *facts);         // key -> GBytes
int store_load_snapshots(Store *store, GPtrArray **snapshots); // oldest first
int store_load_events(Store *store, GPtrArray **events);       // oldest first

int store_load_settings(Store *store, uint64_t generation, Settings **settings);

// The live tree or a snapshot, with its settings. A node whose record is damaged is named, and
// marked. Reads only the number of labels, so that the caller need not hold a lock.
int store_load_view(Store *store, uint64_t generation, const Labels *labels, uint32_t label_count,
                    View **view);

// Removes from a set of LabelIds those that any version of any object uses. It may read them all.
int store_strike_used_labels(Store *store, GHashTable *labels);

// -EIO, with a message, if it is damaged or missing.
int store_read_blob(Store *store, const Digest *digest, GBytes **bytes);

// All or nothing, and durable on success. The rows are captured and compressed.
int store_write(Store *store, const Batch *batch, Compressor *compressor);

// For a full disk: deletes a stored snapshot ahead of the checkpoint that would, in steps that need
// little room. Returns whether it was there and is gone.
bool store_drop_early(Store *store, uint64_t generation);

#define FACT_SETTINGS "settings"
#define FACT_WRITTEN "written/" // then a path: what was last written there in the plain directory
