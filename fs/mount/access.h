// Who may do what. The kernel is not asked to check, as that would cost a round trip per dump.
//
// The usual rules hold. Beyond them, whoever may write in the top directory may dump to any object,
// whatever the umask of the program that dumped first, and whoever may read there may read it.
#pragma once

#include "fs/mount/inode.h"

// Each gives 0, -EACCES or -EPERM. `mask` is of R_OK, W_OK and X_OK.
int access_top(const Mount *mount, const Caller *caller, int mask);
int access_inode(const Mount *mount, const Caller *caller, const Inode *inode, int mask);

// To dump to an object, or to make an object or a directory in a directory.
int access_dump(const Mount *mount, const Caller *caller, const Node *node);

// To make the directory of a label, which takes the right to dump somewhere.
int access_new_label(const Mount *mount, const Caller *caller);

// To remove or rename `node`.
int access_removal(const Mount *mount, const Caller *caller, const Inode *directory,
                   const Node *node);

int access_attributes(const Mount *mount, const Caller *caller, const Inode *inode,
                      const NewAttributes *wanted);

// Root, or the user who mounted.
bool access_is_owner(const Caller *caller, const Mount *mount);
