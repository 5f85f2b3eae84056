// The encoding of everything gcdafs stores: LEB128 numbers and length-prefixed bytes.
#pragma once

#include "merge/base.h"

enum { WIRE_NUMBER_MAX = 10 }; // bytes

// Writes `number` at `out`, which has room for WIRE_NUMBER_MAX bytes, and returns the new end.
static inline uint8_t *wire_encode(uint8_t *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *out++ = (uint8_t)(number | 0x80);
    *out++ = (uint8_t)number;
    return out;
}

void wire_put(GByteArray *out, uint64_t number);
void wire_put_raw(GByteArray *out, const void *data, size_t size);
void wire_put_span(GByteArray *out, Span span);
void wire_put_text(GByteArray *out, const char *text); // NULL is allowed

// After the first bad read, `failed` stays set and every read gives zero or nothing. Callers read
// a whole structure and check once.
typedef struct {
    const uint8_t *at, *end;
    bool failed;
} Wire;

static inline Wire wire_open(Span span)
{
    return (Wire){span.data, span.size ? span.data + span.size : span.data, false};
}

static inline size_t wire_left(const Wire *in)
{
    return (size_t)(in->end - in->at);
}

static inline void wire_fail(Wire *in)
{
    in->at = in->end;
    in->failed = true;
}

static inline uint64_t wire_get(Wire *in)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        const uint8_t byte = *in->at++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    wire_fail(in);
    return 0;
}

uint64_t wire_get_up_to(Wire *in, uint64_t limit);
uint32_t wire_get_u32(Wire *in);
// The length of a list whose items take a byte or more each, so it is safe to allocate for.
uint32_t wire_get_length(Wire *in);
void wire_get_raw(Wire *in, void *data, size_t size);
// These two point into the input.
Span wire_get_span(Wire *in);
const char *wire_get_text(Wire *in);
