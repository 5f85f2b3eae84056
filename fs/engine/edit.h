// Changes to the live tree that take several steps. The caller has reserved room in the journal.
#pragma once

#include "fs/engine/engine.h"

#define SNAPSHOTS_NAME ".snapshots"
#define LABELS_NAME ".labels"
#define BUILDS_NAME ".builds"

// Whether the top directory keeps this name for itself.
bool name_is_reserved(const char *name);

// `target` is for a symlink. The name must be free.
int edit_make(Engine *engine, const Writer *writer, Node *parent, const char *name, NodeKind kind,
              mode_t mode, const char *target, Node **made);

// Finds the node at a relative path, or makes it and its directories. -ENOTDIR or -EEXIST if
// another kind of node is in the way.
int edit_node_at(Engine *engine, const Writer *writer, const char *path, NodeKind kind,
                 Node **node);

static inline int edit_object_at(Engine *engine, const Writer *writer, const char *path,
                                 Node **node)
{
    return edit_node_at(engine, writer, path, NODE_OBJECT, node);
}

void edit_set_attributes(Engine *engine, const Node *node, mode_t mode, uid_t uid, gid_t gid,
                         int64_t mtime);

// Drops the counts of an object, after a snapshot if none holds them. `flags` may be
// KEEP_UNWRITTEN.
void edit_drop_counts(Engine *engine, const Writer *writer, Node *node, EventKind cause,
                      uint64_t flags);

// As `rm x.gcda` and `rm x.gcno`. An object that is left with nothing to show is removed.
void edit_reset(Engine *engine, const Writer *writer, Node *node, uint64_t flags);
void edit_remove_notes(Engine *engine, Node *node);
void edit_remove_if_empty(Engine *engine, const Node *node);

// Resets every object, or one label in all of them. `objects` is how many had such counts.
int edit_reset_all(Engine *engine, const Writer *writer, const char *label, uint64_t *objects);

// The same for several labels, under one snapshot. If one has no counts, nothing is reset.
int edit_reset_labels(Engine *engine, const Writer *writer, const GPtrArray *labels,
                      uint64_t *objects);

// Drops a label from all objects, or with NULL every label. The caller has seen to a snapshot.
void edit_drop_label(Engine *engine, Writer writer, const char *label);

// Whether a directory holds only what the user did not put there: notes that we found, and builds
// that are not shown. Those do not stand in the way of rmdir.
bool edit_is_removable(const Engine *engine, Node *directory);
void edit_remove_directory(Engine *engine, const Writer *writer, Node *directory);

// Writes `bytes` as the whole content of an ordinary file.
int edit_fill_file(Engine *engine, const Node *file, Span bytes);

// Makes an ordinary file of the notes shown beside an object, so that they can be written or moved.
int edit_detach_notes(Engine *engine, const Writer *writer, Node *node);

// Removes the files that were unlinked while open.
void edit_drop_unlinked(Engine *engine);
