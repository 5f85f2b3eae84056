// Hands counts over straight from memory, without the runtime's dump. Once GCC's runtime has had to
// write a file itself, the whole process is left to it, so that nothing is counted twice.
#pragma once

#include "fs/run/spool_format.h"
#include "tools/preload/exposed.h"

typedef enum {
    CAPTURE_DUMP,  // In the place of the runtime's dump. It then dumps no more until a reset.
    CAPTURE_FLUSH, // The process goes on, and counts from zero.
    CAPTURE_LEAVE, // The same, but it is about to end, as by an exec that may yet fail.
    CAPTURE_DEATH,
} CaptureKind;

typedef struct {
    CaptureKind kind;
    Ending ending; // ENDING_IN_CALLS becomes the next, if another thread turns out to be running.
    const char *label; // NULL for that of the process
} Capture;

#pragma GCC visibility push(hidden)

// All need the turn.

// Of every module. False if some counts stay behind.
bool capture_all(Capture capture);

// For when GCC's runtime opens its first file. If the result is true, it goes on to open one more,
// and what it writes to both is to be thrown away. Call gcc_mend_list at the second.
bool capture_in_place_of_dump(const char *path);

// The same just before a module's runtime would dump at exit, which then does nothing at all.
// `caller` is in the destructor that is running.
void capture_at_unloading(Module *module, uintptr_t caller);

// For the child of a fork, which must not hand its parent's counts over again.
void capture_forget_parent(void);

#pragma GCC visibility pop
