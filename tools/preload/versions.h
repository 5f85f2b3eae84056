// A runtime whose version the engine cannot read must merge its files itself. But it shows its
// version only after it has been told that its file is empty. So until a name is known to be
// readable, its dumps take turns: the first becomes the file if need be, and the others find that.
#pragma once

#include "tools/preload/image.h"
#include "tools/preload/names.h"

#pragma GCC visibility push(hidden)

// One thread at a time may call these.

// One runtime has one version, so a readable dump speaks for the rest of its round.
void versions_begin_round(void);

// Before a dump. Returns whether the file at `path` is of such a version; then it must go there.
bool versions_begin_dump(const char *path, const Aim *aim, bool from_clang);

// The same question without the turn, for a runtime whose own version is known to be readable.
bool versions_file_is_in_doubt(const char *path, const Aim *aim);

// After the image was handed over, or with NULL if it was not. False if its counts are lost.
bool versions_end_dump(const Aim *aim, const Image *image, bool from_clang);

// For the child of a fork.
void versions_forget_parent(void);

#pragma GCC visibility pop
