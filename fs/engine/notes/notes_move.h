// When DIR is moved or copied, its objects follow the notes that came along. A copy also lets go of
// the notes outside it, which belong with the original, and shows those that it has stored.
#pragma once

#include "fs/engine/engine.h"

#define FACT_DIRECTORY "directory" // where DIR was last seen

// Both wait.

// Call it once DIR is found in another place than `old_path`, before any notes are refreshed.
void notes_follow_directory(Engine *engine, const char *old_path);

// A snapshot names the notes where they were when it was taken. Call this after restoring one.
void notes_follow_restore(Engine *engine, uint64_t generation);
