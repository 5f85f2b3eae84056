// The disk space of a store. A file in it holds a little back, because opening the store and
// deleting from it both need room, and must work when the disk is full.
#pragma once

#include "fs/base/home.h"

// Takes as much of that space as there is.
void disk_space_hold_back(const Home *home);

// Returns whether any was held back.
bool disk_space_release(const Home *home);

// In bytes, without what is held back.
uint64_t disk_space_used(const Home *home);
