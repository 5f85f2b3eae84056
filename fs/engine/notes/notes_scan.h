// Finds the notes of objects that never ran. Without them, a report leaves out the code that no
// test reaches, and shows more coverage than there is.
#pragma once

#include "fs/engine/engine.h"

// Also refreshes the notes of all other objects. Waits.
void notes_scan(Engine *engine);

// The same, and it searches DIR itself even if nothing that was compiled there has run.
void notes_scan_with_home(Engine *engine);

// Adds the directories that are searched, and those that are not although objects were compiled
// there, such as a home directory. Both are sorted, and the caller frees the strings. Waits.
void notes_scan_roots(Engine *engine, GPtrArray *searched, GPtrArray *left_out);

// Whether a build has run whose tree may not have been searched.
bool notes_scan_is_due(const Engine *engine);
