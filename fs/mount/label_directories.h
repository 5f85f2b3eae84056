// The directories in .labels. A dump that is written below one of the live view's gets that label,
// so a runtime must be able to make one before the label has any counts.
#pragma once

#include "fs/mount/inode.h"

// `labels` is a .labels directory.
bool label_directory_find(const Mount *mount, const Inode *labels, const char *name, Inode *found);
int label_directory_make(Mount *mount, const Inode *labels, const char *name, Inode *made);
