// Finds the notes of objects that never ran. Without them, a report leaves out the code that no
// test reaches, and shows more coverage than there is.
#pragma once

#include "fs/engine/engine.h"

// Also refreshes the notes of all other objects. Waits.
void notes_scan(Engine *engine);

// The directories that are searched, sorted. The caller frees the array.
GPtrArray *notes_scan_roots(const Engine *engine);
