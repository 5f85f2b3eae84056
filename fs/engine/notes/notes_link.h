// Keeps a copy of an object's notes, and follows them when the object is compiled again.
#pragma once

#include "fs/engine/notes/notes_file.h"

// On whose behalf the object's notes are read.
User notes_reader(const Node *node);

typedef enum { NOTES_UNKNOWN, NOTES_THERE, NOTES_GONE } NotesPresence;

// Brings `on_disk` up to date, if the node watches a file. While that is unchanged, it costs one
// stat. Waits.
NotesPresence notes_refresh(Engine *engine, NodeId id);

// A copy of what an object knows of its notes, for use without the lock. `node` may be NULL.
typedef struct KnownNotes KnownNotes;
KnownNotes *notes_known(const Node *node);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KnownNotes, g_free)

// Hashes the sources, unless the file is known. Call it without the lock.
NotesId notes_identify_file(const Engine *engine, const KnownNotes *known, const NotesFile *file);

// Makes this file the object's `on_disk`. `scan_root` is NULL for an object that never ran.
void notes_link(Engine *engine, Node *node, const NotesFile *file, const NotesId *id,
                const char *scan_root);

// For a build that has none. `file` may be empty if the store has it.
void notes_give_to_build(Engine *engine, const Node *node, guint build, const NotesId *id,
                         Span file);

// Watches `path` from now on, to which the notes were moved or copied.
void notes_relocate(Engine *engine, Node *node, const char *path, const char *scan_root);

// Call it after that. A copy has other times, but what is known of its sources still holds. Waits.
void notes_recognise_copy(Engine *engine, NodeId id);

// Stops watching the file, and shows what it showed.
void notes_let_go(Engine *engine, Node *node);

// Sets `on_disk` to notes that the store has, and goes on watching the file that is gone.
void notes_recall(Engine *engine, Node *node, const NotesId *notes);

// Sets `on_disk` to notes that the store has, or to none, with no file behind them.
void notes_unlink(Engine *engine, Node *node, const NotesId *notes);

// The same for notes from elsewhere. `file` may be empty if the store has it.
void notes_keep(Engine *engine, Node *node, const NotesId *notes, Span file);

// Takes the notes out of the view until the next dump.
void notes_withdraw(Engine *engine, Node *node);
