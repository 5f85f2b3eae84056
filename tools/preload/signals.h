// In an instrumented process, the library stands between the kernel and the program's signal
// actions, and hides that from sigaction. It catches the signals that would end the process, and
// notes when one of the program's handlers interrupts running code.
#pragma once

#include <signal.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)

void signals_start(void);

// Puts the program's own actions back for good, before a seccomp filter forbids what it takes.
void signals_withdraw(void);

// Sends these to ends_at_signal whatever the program has set, and unblocks them.
void signals_seize(const int *signals, int count);

// Whether an instruction of this thread has caused it.
bool signal_is_fault(const siginfo_t *info);

// Whether the signal found this thread in a system call.
bool signal_found_system_call(const siginfo_t *info, const void *context);

#pragma GCC visibility pop
