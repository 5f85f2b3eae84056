// A file of a version that gcdafs does not know is an ordinary file, which its runtime merges
// itself. Only its first bytes tell, and by then it is open as an object, perhaps many times.
#pragma once

#include "fs/mount/mount_private.h"

// If the handle's image is of such a version, makes an ordinary file of its object, and ordinary
// handles of those that share its lock. Returns 1 if so, 0 if it stays an object, or -errno.
int unknown_version_convert(Mount *mount, Handle *handle, Span image);

// Whether a new handle must bypass the page cache, because one that does may yet write.
bool unknown_version_needs_direct(const Mount *mount, Ino ino);

// For a runtime that maps a file which it finds filled, as a dump's handle does not allow. Waits a
// short while for the first dump of this name to show its version.
void unknown_version_await(Mount *mount, Ino parent, const char *name);
