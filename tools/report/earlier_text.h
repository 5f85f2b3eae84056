// Finds the text that a source had when a baseline was compiled. Profiles keep only its hash.
#pragma once

#include "tools/patch/patch.h"

// Tries the old side of `patch`, which may be NULL, and then git's recent versions of the file.
// With a `hash` of 0, only the patch is trusted. NULL if none is that text.
GBytes *earlier_text_find(const char *path, uint64_t hash, const Patch *patch);
