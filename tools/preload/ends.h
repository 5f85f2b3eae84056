// The ways in which a process ends without a dump. Each hands the counts over first, and then ends
// just as it would have.
#pragma once

#include "tools/preload/capture.h"

#include <signal.h>

#pragma GCC visibility push(hidden)

// The handler for a signal whose action is the default.
void ends_at_signal(int signal, siginfo_t *info, void *context);

// If abort has raised the signal, it goes on to end the process where no hook sees it.
void ends_after_abort_handler(void);

// For _exit and its like. The caller must end the process.
void ends_at_exit(int status);

// Before something that ends the process unless it fails.
void ends_probably(void);

// Takes the turn and gives it back. A signal that would end the process meanwhile waits for that.
bool ends_begin_capture(void);
void ends_finish_capture(void);

// This thread is about to raise a signal from the program's own code.
void ends_note_raising(void);

#pragma GCC visibility pop
