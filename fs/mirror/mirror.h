// Keeps the plain directory in step with the live view.
//
// For each file that it wrote, the store remembers how the file looked. At the start, a missing
// file is a reset, and a new or changed one replaces what was written; tallies that are fresh,
// having come since, stay on top. At the end, the view is written out and the fresh tallies are
// settled.
#pragma once

#include "fs/engine/engine.h"

typedef enum {
    MIRROR_COUNTS, // DIR may be a build tree: of the files that are not ours, only .gcda files
                   // count
    MIRROR_ALL,    // DIR is about to be, or just was, under the mount
} MirrorScope;

// Fails if a mount would hide a file that is neither a profile file nor written by us. The home's
// store need not be open.
int mirror_check_mountable(const Home *home);

// Both wait. The second takes in too, and goes on after a file that it cannot write.
int mirror_take_in(Engine *engine, MirrorScope scope);
int mirror_sync(Engine *engine, MirrorScope scope);

// The journal frame of the last change that the directory has.
uint64_t mirror_written_at(const Engine *engine);

// Takes the engine's lock, and syncs the counts if the view has changed since they were written.
int mirror_catch_up(Engine *engine);
