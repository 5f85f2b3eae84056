#include "tools/preload/image.h"

enum {
    BLOCK = 64,
    WINDOW = 8192, // small enough to stay in the first cache
};

static bool is_zero(const uint8_t *block)
{
    uint64_t bits = 0;
#pragma GCC unroll 8
    for (size_t at = 0; at < BLOCK; at += sizeof bits) {
        uint64_t word;
        __builtin_memcpy(&word, block + at, sizeof word);
        bits |= word;
    }
    return bits == 0;
}

static SpoolGap *gap_at(const Image *image, uint32_t offset)
{
    return (SpoolGap *)(image->start + offset);
}

// Lengthens the gap that ends at `end`, or starts one there. Returns the new end.
static uint32_t leave_out(Image *image, uint32_t end, uint32_t zeros)
{
    if (image->last_gap && image->last_gap + sizeof(SpoolGap) == end) {
        gap_at(image, image->last_gap)->zeros += zeros;
        return end;
    }
    *(image->last_gap ? &gap_at(image, image->last_gap)->next : &image->first_gap) = end;
    *gap_at(image, end) = (SpoolGap){.zeros = zeros};
    image->last_gap = end;
    return end + (uint32_t)sizeof(SpoolGap);
}

// For the full window that follows `examined`.
static void make_gaps(Image *image)
{
    uint8_t *stored = image->start;
    const uint32_t end = image->examined + WINDOW;
    uint32_t to = image->examined;
    for (uint32_t from = to; from < end;) {
        const uint32_t start = from;
        while (from > 0 && from < end && is_zero(stored + from)) // an offset of 0 means "no gap"
            from += BLOCK;
        if (from > start) {
            to = leave_out(image, to, from - start);
            continue;
        }
        if (to != from)
            mempcpy(stored + to, stored + from, BLOCK);
        to += BLOCK;
        from += BLOCK;
    }
    image->examined = to;
    image->saved += end - to;
}

static bool grow(Image *image, size_t size)
{
    Room room = {image->start, image->capacity};
    const bool grown = room_grow(&room, image->examined, size);
    image->start = room.bytes;
    image->capacity = room.size;
    return grown;
}

static bool open_window(Image *image)
{
    if (image->examined + image->saved + WINDOW > SPOOL_IMAGE_MAX ||
        !grow(image, image->examined + WINDOW))
        return false;
    image->at = image->start + image->examined;
    image->end = image->at + WINDOW;
    return true;
}

void image_reserve(Image *image)
{
    *image = (Image){.start = image->start, .capacity = image->capacity};
    grow(image, SPOOL_IMAGE_MAX);
}

bool image_begin(Image *image)
{
    *image = (Image){.start = image->start, .capacity = image->capacity};
    return open_window(image);
}

bool image_append(Image *image, const void *bytes, size_t size)
{
    for (size_t done = 0, piece; done < size && !image->failed; done += piece) {
        if (image->at == image->end) {
            make_gaps(image);
            image->at = image->end = image->start + image->examined;
            image->failed = !open_window(image);
        }
        piece = (size_t)(image->end - image->at);
        piece = piece < size - done ? piece : size - done;
        image->at = mempcpy(image->at, (const uint8_t *)bytes + done, piece);
    }
    return !image->failed;
}

const void *image_finish(Image *image, SpoolRecord *record)
{
    record->stored_size = (uint32_t)(image->at - image->start);
    record->image_size = (uint32_t)image_size(image);
    record->first_gap = image->first_gap;
    image->end = image->at;
    return image->start;
}

static bool write_whole(int fd, const uint8_t *bytes, size_t size)
{
    for (long written; size > 0; bytes += written, size -= (size_t)written) {
        written = SYSTEM_CALL(write, fd, bytes, size);
        if (written <= 0 && written != -EINTR)
            return false;
        written = written < 0 ? 0 : written;
    }
    return true;
}

bool image_write(const Image *image, int fd)
{
    static uint8_t zeros[WINDOW] LARGE;
    uint32_t from = 0;
    bool written = true;
    for (uint32_t gap = image->first_gap; gap; gap = gap_at(image, gap)->next) {
        written = written && write_whole(fd, image->start + from, gap - from);
        for (uint32_t left = gap_at(image, gap)->zeros, piece; left > 0; left -= piece) {
            piece = left < WINDOW ? left : WINDOW;
            written = written && write_whole(fd, zeros, piece);
        }
        from = gap + (uint32_t)sizeof(SpoolGap);
    }
    return written &&
           write_whole(fd, image->start + from, (size_t)(image->at - image->start) - from);
}
