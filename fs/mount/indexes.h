// The index of a directory as a file; see view_index.h. Its inode has the directory's node.
#pragma once

#include "fs/mount/inode.h"

bool index_find(Mount *mount, const Inode *directory, const char *name, Inode *found);
bool index_is_visible(const Mount *mount, const Inode *index);
GBytes *index_render(const Mount *mount, const Inode *index); // NULL if it has just gone
int64_t index_modified(const Mount *mount, const Inode *index);

// Makes an ordinary file of it, so that it can be written or moved. Gives -ESTALE, so that the
// caller finds that file.
int index_detach(Mount *mount, const Caller *caller, const Inode *index, bool with_content);

// Removing an index changes nothing. But tar then creates a file of that name, and must not find
// one there, so it is hidden from that caller until something changes.
int index_remove(Mount *mount, const Caller *caller, const Inode *index);
bool index_is_hidden_from(const Mount *mount, const Inode *index, const Caller *caller);
