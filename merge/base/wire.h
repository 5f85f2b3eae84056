// The encoding of everything gcdafs stores: LEB128 numbers and length-prefixed bytes.
#pragma once

#include "merge/base/base.h"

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

// For many numbers in a row, since each append to an array is slow. Set only `out`, and end with
// wire_batch_flush.
typedef struct {
    GByteArray *out;
    size_t used;
    uint8_t bytes[512];
} WireBatch;

static inline void wire_batch_flush(WireBatch *batch)
{
    wire_put_raw(batch->out, batch->bytes, batch->used);
    batch->used = 0;
}

static inline void wire_batch_put_all(WireBatch *batch, const uint64_t *numbers, size_t count)
{
    // A store of a byte might change the batch, so the place is kept outside it meanwhile.
    uint8_t *at = batch->bytes + batch->used;
    for (size_t i = 0; i < count; i++) {
        if (at > batch->bytes + sizeof batch->bytes - WIRE_NUMBER_MAX) {
            wire_put_raw(batch->out, batch->bytes, (size_t)(at - batch->bytes));
            at = batch->bytes;
        }
        at = wire_encode(at, numbers[i]);
    }
    batch->used = (size_t)(at - batch->bytes);
}

static inline void wire_batch_put(WireBatch *batch, uint64_t number)
{
    wire_batch_put_all(batch, &number, 1);
}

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
    if (G_LIKELY(in->at < in->end && *in->at < 0x80))
        return *in->at++;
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

static inline uint64_t wire_get_up_to(Wire *in, uint64_t limit)
{
    const uint64_t number = wire_get(in);
    if (number <= limit)
        return number;
    wire_fail(in);
    return 0;
}

static inline uint32_t wire_get_u32(Wire *in)
{
    return (uint32_t)wire_get_up_to(in, UINT32_MAX);
}

// The length of a list whose items take a byte or more each, so it is safe to allocate for.
uint32_t wire_get_length(Wire *in);
void wire_get_raw(Wire *in, void *data, size_t size);
// These two point into the input.
Span wire_get_span(Wire *in);
const char *wire_get_text(Wire *in);
