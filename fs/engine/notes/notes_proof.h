// Looks for the notes that show a file without an end mark to be whole.
#pragma once

#include "fs/engine/engine.h"

// `path` is the object's, which need not exist yet. Waits.
bool notes_find_proof(Engine *engine, const Writer *writer, const char *path, const Counts *counts);
