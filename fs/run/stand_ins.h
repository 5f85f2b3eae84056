// A dump that is aimed outside DIR goes below it, and while the command runs, the library leaves an
// empty file where it was aimed. So the project's own scripts find it: reading it gives the counts,
// and removing it resets them. A stand-in that someone else has written to is theirs from then on.
//
// All need the engine's lock. `outside` is the stand-in's absolute path.
#pragma once

#include "fs/engine/engine.h"

// The library has made it, and so many directories above it, for the object at `place`.
void stand_ins_add(Engine *engine, const char *outside, const char *place, uint32_t directories);

// Writes the object's counts into it, or into all below a directory.
void stand_ins_fill(Engine *engine, const char *outside);
void stand_ins_fill_below(Engine *engine, const char *directory);

// Also those that a killed engine left. Waits.
void stand_ins_remove_all(Engine *engine);

// The same on a thread, while the caller does other work. Only the second waits; it frees `sweep`.
typedef struct StandInSweep StandInSweep;
StandInSweep *stand_ins_begin_removing(Engine *engine);
void stand_ins_finish_removing(Engine *engine, StandInSweep *sweep);
