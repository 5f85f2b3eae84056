// Lets the writers of a large object dump side by side.
//
// A runtime locks the file while it dumps, and the kernel keeps locks by inode. Dumps need no lock
// here, since each has an image of its own. So a large object has several inodes, its lanes, and
// each lookup gets one that nobody has open, if there is one. That costs a lookup with every open,
// which only a dump of many writes is worth.
#pragma once

#include "fs/mount/spot.h"

// Whether the spot is a live object that was large when last shown.
bool lanes_apply(const Spot *spot);
void lanes_note_size(const Spot *spot, size_t size);

// For a lookup. The size is the last known, since the kernel asks again before it uses one.
int lanes_describe_free(Mount *mount, const Spot *spot, pid_t caller, Entry *entry);
