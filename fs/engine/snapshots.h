// Taking, deleting and restoring snapshots, and the promise that no counts are destroyed without
// one.
#pragma once

#include "fs/engine/engine.h"

#define LATEST_NAME "latest"
#define FACT_UNDO "undo"

// The snapshot that a user asks for; `name` may be NULL. Waits until it is durable. The caller
// frees `taken`.
int snapshot_take(Engine *engine, const Writer *writer, const char *name, char **taken);

// The same, in the place of the snapshot that has this name, if there is one.
int snapshot_replace(Engine *engine, const Writer *writer, const char *name, char **taken);

// Unless a snapshot holds everything already. It does not wait: the journal has it at once.
void snapshot_automatic(Engine *engine, const char *reason);

// Call it before counts of `node`, or of any object if that is NULL, are destroyed.
void snapshot_before_destroying(Engine *engine, const Node *node, EventKind cause);

// Also knows `latest`: of the snapshots, the newest that a user asked for. NULL if there is none.
const Snapshot *snapshot_find(const GPtrArray *snapshots, const char *name);

// The same, but says so if there is none.
const Snapshot *snapshot_require(const GPtrArray *snapshots, const char *name, const Home *home);

int snapshot_delete(Engine *engine, const Snapshot *snapshot);

// `name` NULL goes back to before the last reset, replacement or restore. Waits. The caller frees
// `restored`.
int snapshot_restore(Engine *engine, const Writer *writer, const char *name, char **restored);
