// The program and the libraries of a writer. It reads outside DIR; see outside.h.
#pragma once

#include "fs/base/outside.h"
#include "fs/base/writer.h"

// Their paths, without those that have been replaced since they were loaded. For a process that has
// ended, they are what its program asks for, and `guesses`. The caller frees the array.
GPtrArray *loaded_files_list(const Home *home, const Writer *writer, const GPtrArray *guesses);
