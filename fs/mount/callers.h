// Who is behind a request.
//
// To read a process's environment or maps, the kernel takes the lock on its memory. Another of its
// threads may hold that lock until we answer a page fault. So while a file of the mount may be
// mapped, the functions that look wait: call them before resolving a Inode.
#pragma once

#include "fs/base/process.h"
#include "fs/mount/mount.h"

// Remembers processes, as each dumps hundreds of files in a row.
GHashTable *callers_new(void);

// The caller owns the result.
Process *caller_process(Mount *mount, const Caller *caller);

// Fills in Writer.linked.
void caller_find_linked(Mount *mount, Process *process);

// The same and Writer.program, for one that is about to dump modules; see module_watch_look.
void caller_find_binaries(Mount *mount, Process *process);

// Call it before a dump that has no label only because the process's could not be found.
void caller_note_unknown_label(Mount *mount, Process *process);
