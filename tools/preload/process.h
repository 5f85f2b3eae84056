// Tells the engine of each instrumented process, and how it ends, so that `run` can name those that
// leave no counts.
#pragma once

#include "tools/preload/post.h"

#include <sys/types.h>

#pragma GCC visibility push(hidden)

void process_start(void);

// Whether it is instrumented. If that is new, as after a dlopen, the engine is told.
bool process_is_instrumented(void);

// For one that is instrumented in another way than its modules show.
void process_watch(void);

// Fills in who it is from. `pid` differs from that of the start in a child of vfork.
void process_describe(Post *message, pid_t pid);

// For a taker, which describes the process that it has stopped. `program` is a link to that one's.
void process_stand_in(const char *program);

// Gives the message another label than the process's, if either is not NULL. The second is spelled
// as in .labels.
void process_set_label(Post *message, const char *label, const char *from_path);

bool process_was_forked(void);

// Whether it is exiting, and the command of `run` ends with it. If in doubt, it is false.
bool process_ends_command(void);

// For a process that is ending without a dump: whether all its counts have been handed over.
void process_note_last_capture(bool is_complete);

void process_note_end(ProcessEnd how);

// Some counts have stayed in the process, and so will get another label.
void process_note_failed_flush(void);

// Returns whether the file must be written out at once, as nothing later would do it in time.
bool process_note_dump(pid_t pid);

// A dump could not be handed over, and so went to its usual file.
void process_note_plain_dump(void);

// After a wait has given this status.
void process_note_child(pid_t pid, int status);

// Before an exec, which may yet fail, and after that.
void process_note_exec(void);
void process_note_failed_exec(void);

#pragma GCC visibility pop
