// The process that the engine starts to take the counts of running processes. It stops each for a
// moment, and has the preload library read and clear its counters from outside.
#pragma once

// For the arguments after TAKER_COMMAND, which fs/run/takers.h describes. Returns the exit status.
int taker_main(int argc, char **argv);
