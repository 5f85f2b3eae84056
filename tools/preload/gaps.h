// Takes stretches of zeros out of an image while it is written. A large object is mostly zeros, and
// each page of the spool that they would fill has to be mapped, unmapped and read.
#pragma once

#include "fs/run/spool_format.h"

enum { GAPS_WINDOW = 8192 }; // small enough to stay in the first cache

// Start from all zero for each image. Offsets count stored bytes.
typedef struct {
    uint32_t first, last; // 0 while there is no gap
    uint32_t examined;    // the bytes before this stay as they are
    uint32_t saved;       // by how much the image is longer than what is stored
} Gaps;

// Call it when GAPS_WINDOW bytes follow `examined`. Afterwards the stored image, which is aligned
// to 8, ends at `examined`.
void gaps_make(Gaps *gaps, uint8_t *stored);
