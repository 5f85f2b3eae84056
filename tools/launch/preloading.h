// The preload library, as gcdafs itself meets it.
#pragma once

#include "tools/preload/entry.h"

#include <stdbool.h>
#include <stddef.h>

#define PRELOAD_LIBRARY_NAME "libgcdafs-preload.so"

// Turns the library off, if a `run` has started this process. Returns that run's session, or 0;
// also when it is called again.
uint64_t preloading_leave(void);

// The library, loaded to start a command. It knows best what a program's environment needs.
typedef struct {
    char *name; // for LD_PRELOAD
    int fd;     // must stay open in this process while the command runs; may be -1
    EntryExecute *execute;
    EntryTake *take;
} Preloading;

#define PRELOADING_INIT ((Preloading){.fd = -1})

// From the build tree, or else from where it was installed.
int preloading_load(Preloading *preloading);
void preloading_clear(Preloading *preloading);

// The value of SPOOL_VARIABLE, if this process is to become the command. `spool` is NULL for
// another user's mount. The caller frees it.
char *preloading_variable(const char *directory, size_t home_length, bool mounted, uint64_t session,
                          const char *spool);
