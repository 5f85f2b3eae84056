// The kernel keeps locks, the size and cached pages by inode, but here each open of a live object
// has bytes of its own. Where that would matter, the object has several inodes, its lanes.
//
// - A runtime locks the file while it dumps, which a dump into an image of its own does not need.
//   So each lookup of a large object gets a lane that nobody has open, if there is one. That costs
//   a lookup with every open, which only a dump of many writes is worth.
// - mmap and sendfile go through the cached pages. So a reader who would get other bytes than one
//   who is already there is turned away, and the kernel's second try gets a free lane.
#pragma once

#include "fs/mount/inode.h"

// The size that the file of a live object had when it was last made, if that was large, or else 0.
size_t lanes_large_size(const Mount *mount, const Inode *inode);
void lanes_note_size(Mount *mount, const Inode *inode, size_t size);

// For a lookup: sets the lane of what it found.
int lanes_choose(Mount *mount, pid_t caller, Inode *inode);

// -ESTALE turns the reader away. There is no third try, so one whose free lane has been taken since
// its lookup gets the bytes of that other reader. They are from after its own open began.
int lanes_admit_reader(Mount *mount, pid_t caller, Ino ino, GBytes **bytes);
