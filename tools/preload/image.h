// Collects one dump in the process's own memory, so that the spool is held only for one copy.
// Stretches of zeros are taken out on the way: a large object is mostly zeros, and each page that
// they would fill has to be mapped, copied and read.
#pragma once

#include "fs/run/spool_format.h"
#include "tools/preload/system.h"

// Start from all zero. Offsets count stored bytes.
typedef struct {
    uint8_t *at, *end; // room for more, which anyone may fill
    uint8_t *start;
    size_t capacity;
    bool failed; // after that nothing more is taken, so that the engine sees a dump cut short
    uint32_t first_gap, last_gap; // 0 while there is none
    uint32_t examined;            // the bytes before this stay as they are
    uint32_t saved;               // by how much the image is longer than what is stored
} Image;

#pragma GCC visibility push(hidden)

// Maps room for any image. Not in the middle of one.
void image_reserve(Image *image);

// Both return false if there is no memory.
bool image_begin(Image *image);
bool image_append(Image *image, const void *bytes, size_t size);

// Fills in the record's sizes, and returns the stored bytes.
const void *image_finish(Image *image, SpoolRecord *record);

// Writes the image, with its gaps filled, to an empty file.
bool image_write(const Image *image, int fd);

#pragma GCC visibility pop

static inline size_t image_size(const Image *image)
{
    return (size_t)(image->at - image->start) + image->saved;
}
