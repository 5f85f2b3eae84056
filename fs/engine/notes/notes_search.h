// Finds the notes of a build that has none yet.
#pragma once

#include "fs/engine/notes/notes_link.h"

typedef struct NotesSearch NotesSearch;

// Looks on disk for the notes of the object at `path`, which need not exist yet. It changes
// nothing. Waits.
NotesSearch *notes_search(Engine *engine, const char *path, const Writer *writer,
                          const Layout *layout, uint32_t stamp);
void notes_search_free(NotesSearch *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NotesSearch, notes_search_free)

bool notes_search_succeeded(const NotesSearch *search);

// Links the object to what was found. Returns whether its `on_disk` now belongs to that build.
bool notes_claim(Engine *engine, Node *node, const NotesSearch *search);

// Gives notes to the builds that have none, from an ordinary file beside the object.
void notes_adopt_beside(Engine *engine, Node *node);

// The same, but it first searches the disk. Waits.
void notes_adopt(Engine *engine, NodeId id, const Writer *writer);

// The objects that have counts for coverage but no notes, by the file name that those would have.
GHashTable *notes_list_lacking(const Engine *engine);
bool notes_are_lacking(const Engine *engine);

// Gives these notes to those of the objects that they fit, and returns whether there was one.
// Waits.
bool notes_offer(Engine *engine, GHashTable *lacking, User reader, const char *path);
