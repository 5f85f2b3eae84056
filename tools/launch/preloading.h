// The environment that makes a command's processes load the preload library.
#pragma once

#include "merge/base.h"

// Its path in the build tree, or else where it was installed; the caller frees it. Says what is
// wrong and gives NULL if it is in neither place.
char *preloading_library(void);

// `label` may be NULL. Says what is wrong and gives NULL if the library cannot be found. The caller
// frees the result. `library_fd` gets a descriptor that must stay open in this process while the
// command runs, or -1.
char **preloading_environment(const char *directory, uint64_t session, const char *label,
                              int *library_fd);
