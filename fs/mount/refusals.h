// Logs the dumps that the mount refuses. clang's runtime says nothing of them, and
// what GCC's says is easily lost.
#pragma once

#include "fs/mount/mount.h"

// Each returns `status`, and does nothing unless that is a refusal.

// `name` is what the caller tried to make in the directory `ino`, or NULL if it opened `ino`
// itself. Each process gets one line, as it has many files and tries each several times. Waits.
int refusal_of_dump(Mount *mount, const Caller *caller, Ino ino, const char *name, int status);

// For a user who may not even enter DIR, and may have wanted anything. Each gets one message.
int refusal_of_entry(Mount *mount, const Caller *caller, int status);

// For want of disk or memory. There is no room for the log either, so it only notes the time.
int refusal_for_lack_of_room(Mount *mount, int status);

// Logs the time span of those as one rejection, if there is room by now. Unless `at_once`, it first
// lets them add up for a second.
void refusals_log(Mount *mount, bool at_once);
