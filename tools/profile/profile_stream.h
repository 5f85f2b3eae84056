// Profiles that are streams: many files in one, from a file, a pipe or standard input.
#pragma once

#include "tools/profile/profile.h"

#define STANDARD_INPUT "-"

// Whether a regular file starts like one.
bool file_is_stream(const char *path);

// Adds the files of the stream that a new profile names. Returns 0, or says why not and returns
// -errno. Only the main thread may call it.
int profile_stream_load(Profile *profile);
