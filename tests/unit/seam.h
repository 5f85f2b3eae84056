// Stands between this program, SQLite included, and the storage calls of libc, by defining them.
// It fails calls, holds syncs up, and copies a directory as a crash would leave it. No sync reaches
// the real disk.
#pragma once

#include "merge/base/base.h"

// Runs before each call, with all other calls held up. Returns 0, or the errno to fail it with.
typedef int SeamHook(uint64_t call, void *context);

// What `directory` holds now counts as synced, and calls are numbered from 1.
void seam_start(const char *directory, SeamHook *hook, void *context);
void seam_set_hook(SeamHook *hook, void *context);
uint64_t seam_stop(void); // returns the number of calls

// While paused, calls are not numbered and do not reach the hook.
void seam_pause(bool paused);

// Copies the directory as `kill -9` leaves it, or with `random` as a power loss may: each sector,
// size and name that was not synced is either old or new.
void seam_copy(const char *to, GRand *random);

// While set, the machine seems to have just started.
void seam_pretend_reboot(bool rebooted);

// Stops the clock at this time, or with 0 lets it run. Choose one in the future, since the kernel
// ends a timed wait by the real clock.
void seam_set_time(int64_t time);

// While held, syncs wait. The second returns once one does.
void seam_hold_syncs(bool held);
void seam_await_held_sync(void);
