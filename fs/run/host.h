// The engine of a directory that is not mounted, kept by a background process for as long as any
// `gcdafs run` has a lease on it.
#pragma once

#include "fs/base/home.h"

typedef struct {
    int fd;     // the lease lasts until every copy of it is closed
    pid_t host; // 0 unless this process started it
} Lease;

#define LEASE_INIT ((Lease){.fd = -1})

// Afterwards a daemon or a host serves `home`. Call it before this process has threads.
int lease_take(Lease *lease, Home *home);

// If it was the last, returns once the host has saved and ended.
void lease_return(Lease *lease, const Home *home);
