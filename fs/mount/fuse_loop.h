// The threads that read requests from the kernel.
//
// Few readers are fastest, as requests are short. One that is about to be slow starts a successor,
// and ends when its request is answered; so nothing waits behind it. One that is slow unexpectedly
// gets its successor from a watching thread.
#pragma once

#include "fs/mount/fuse_ops.h"

#include <signal.h>
#include <stdatomic.h>

#define SIGNAL_UNMOUNTED SIGUSR1 // sent to the own process when the kernel ends the session

// The kernel sends INIT once, and libfuse answers nothing until it has seen it. This lives in
// memory that the supervisor shares with each worker.
typedef struct {
    atomic_size_t size;
    uint64_t request[64];
} SavedInit;

typedef struct FuseLoop FuseLoop;

// Reads from its own clone of `device`: a request that a dying worker had taken then fails, where
// otherwise it would hang for good.
int fuse_loop_start(int device, SavedInit *init, Served *served, FuseLoop **loop);

// Ends the threads. Those who have files open get `grace` nanoseconds to finish.
void fuse_loop_stop(FuseLoop *loop, int64_t grace);
