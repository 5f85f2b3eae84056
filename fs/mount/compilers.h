// Records the profiles that compilers find in the mount, and those that they look for in vain.
#pragma once

#include "fs/mount/mount_private.h"

void compilers_note_open(Mount *mount, const Caller *caller, const Inode *file);
void compilers_note_miss(Mount *mount, const Caller *caller, const Inode *directory,
                         const char *name);
