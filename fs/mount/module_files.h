// The files into which LLVM's runtimes dump. Their names identify nothing, so none ever shows: each
// open makes an empty file with an inode of its own, whose modules are taken when it is closed.
// Writers thus share no lock, size or page, and one that is killed spoils nothing.
//
// A runtime in continuous mode maps its file and closes it. What it then counts arrives as writes
// before the release.
#pragma once

#include "fs/mount/handles.h"
#include "fs/mount/inode.h"

// Whether creating this name with these flags starts a dump. Waits.
bool module_file_is_meant(Mount *mount, const Caller *caller, const char *name, int flags);

int module_file_create(Mount *mount, const Caller *caller, const Inode *directory, const char *name,
                       mode_t mode, int flags, Process *process, Entry *entry, Opened *opened);

// For an ordinary file that a runtime is about to add to, as one from a store of format 1. Takes
// its modules and gives -ESTALE, so that the runtime creates it anew. Otherwise it gives 0.
int module_file_take_over(Mount *mount, const Caller *caller, const Inode *inode, int flags);

// For its copier, the name of the last file leads to an inode that takes attributes; see copiers.h.
bool module_file_find_copied(Mount *mount, const Caller *caller, const Node *directory,
                             const char *name, Entry *entry);

// These are for an inode of ROLE_MODULE_FILE.
int module_file_describe(const Mount *mount, Ino ino, Entry *entry);
int module_file_change(Mount *mount, Ino ino, NewAttributes wanted, Entry *entry);

// These are for a HANDLE_MODULES.
int module_file_write(Mount *mount, Handle *handle, uint64_t offset, Span bytes);
int module_file_flush(Mount *mount, Handle *handle);
void module_file_release(Mount *mount, Handle *handle);
