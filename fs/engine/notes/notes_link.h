// Finds the notes of an object, keeps a copy, and follows them when the object is compiled again.
#pragma once

#include "fs/engine/notes/notes_file.h"

// For a build's first dump: looks for the object's notes, and returns whether its `on_disk` now
// belongs to that build.
bool notes_claim(Engine *engine, Node *node, const Writer *writer, const Layout *layout,
                 uint32_t stamp);

// Brings `on_disk` up to date. While the file is unchanged, that costs one stat.
void notes_refresh(Engine *engine, Node *node);

// Makes this file the object's `on_disk`. `scan_root` is NULL for an object that never ran.
void notes_link(Engine *engine, Node *node, const NotesFile *file, const char *scan_root);

// Watches `path` from now on, to which the notes were moved or copied.
void notes_relocate(Engine *engine, Node *node, const char *path, const char *scan_root);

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

// Gives notes to the builds that have none: from an ordinary file beside the object, and if
// `search` is set, from disk.
void notes_adopt(Engine *engine, Node *node, bool search);
