// The parts of one object that a run must get to before a patch can make a difference to it.
#pragma once

#include "tools/affected/patched_file.h"

typedef struct WatchedCode WatchedCode;

// The reading has its layout and its notes, and must outlive the result.
WatchedCode *watched_code_new(Reading *reading);
void watched_code_free(WatchedCode *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WatchedCode, watched_code_free)

// Adds the changes to one of the object's sources. It widens the file's reach and confirms the
// revision's changes, so only one thread at a time may call it.
void watched_code_add(WatchedCode *code, PatchedFile *patched, Revision *revision,
                      const CompiledSource *source);

bool watched_code_is_empty(const WatchedCode *code);

// False only if the counts prove that no run got there.
bool watched_code_may_have_run(WatchedCode *code, const Tally *tally);
