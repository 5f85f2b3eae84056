#include "tools/preload/gaps.h"

#include <string.h>

enum { BLOCK = 64 };

static bool is_zero(const uint8_t *block)
{
    uint64_t bits = 0;
#pragma GCC unroll 8
    for (size_t at = 0; at < BLOCK; at += sizeof bits) {
        uint64_t word;
        memcpy(&word, block + at, sizeof word);
        bits |= word;
    }
    return bits == 0;
}

static SpoolGap *gap_at(uint8_t *stored, uint32_t offset)
{
    return (SpoolGap *)(stored + offset);
}

// Lengthens the gap that ends at `end`, or starts one there. Returns the new end.
static uint32_t leave_out(Gaps *gaps, uint8_t *stored, uint32_t end, uint32_t zeros)
{
    if (gaps->last && gaps->last + sizeof(SpoolGap) == end) {
        gap_at(stored, gaps->last)->zeros += zeros;
        return end;
    }
    *(gaps->last ? &gap_at(stored, gaps->last)->next : &gaps->first) = end;
    *gap_at(stored, end) = (SpoolGap){.zeros = zeros};
    gaps->last = end;
    return end + (uint32_t)sizeof(SpoolGap);
}

void gaps_make(Gaps *gaps, uint8_t *stored)
{
    const uint32_t end = gaps->examined + GAPS_WINDOW;
    uint32_t to = gaps->examined;
    for (uint32_t from = to; from < end;) {
        const uint32_t start = from;
        while (from > 0 && from < end && is_zero(stored + from)) // an offset of 0 means "no gap"
            from += BLOCK;
        if (from > start) {
            to = leave_out(gaps, stored, to, from - start);
            continue;
        }
        if (to != from)
            memmove(stored + to, stored + from, BLOCK);
        to += BLOCK;
        from += BLOCK;
    }
    gaps->examined = to;
    gaps->saved += end - to;
}
