// Puts a RECORD_COUNTS together in the process's own memory: first the objects, and then each one's
// counters. Call these with the turn. After a failure the rest do nothing, and the last says so.
#pragma once

#include "tools/preload/names.h"
#include "tools/preload/post.h"

// The most counters in one call of packet_add_counters.
enum { CHUNK_COUNTERS_MAX = 64 };

#pragma GCC visibility push(hidden)

// For a process that will not be able to map memory later.
void packet_reserve(void);

void packet_begin(void);

// Starts an object, whose description is then written with packet_add_number.
void packet_begin_object(const Aim *aim);
void packet_add_number(uint64_t number);

// Ends it. With `key` 0, the description itself is hashed. It is taken out again if the engine has
// it, so whoever has a key can ask the first of these, and not write it at all.
bool packet_engine_knows(const Aim *aim, uint64_t key);
void packet_end_object(const Aim *aim, uint64_t key);

// Gives all the objects one key. If the engine has them under it already, none need have been
// added.
void packet_name_objects(uint64_t key);

// Whether the engine lacks the description of any.
bool packet_has_new_object(void);

// A place to go back to, between two objects' counters.
size_t packet_size(void);
void packet_rewind(size_t size);

// The records of an object must come in order. `counters` need not be aligned, and `bits` is their
// OR.
void packet_add_counters(uint32_t record, uint32_t first, const void *counters, uint32_t count,
                         uint64_t bits);

// A record of value lists: the first gives room for `count` counters, or NULL.
uint8_t *packet_add_lists(uint32_t record, size_t count);

void packet_end_counters(void);

// Fills in the kind, the sizes and the bytes. False if memory was short.
bool packet_finish(Post *message, uint32_t runs, uint64_t sum_max);

#pragma GCC visibility pop

typedef uint64_t UnalignedCounter __attribute__((aligned(1), may_alias));

static inline uint64_t counter_bits(const UnalignedCounter *counters, size_t count)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= counters[i];
    return bits;
}

// Adds those counters of a record that are not zero.
static inline void packet_add_record(uint32_t record, const void *counters, uint32_t count)
{
    for (uint32_t first = 0, piece; first < count; first += piece) {
        piece = count - first < CHUNK_COUNTERS_MAX ? count - first : CHUNK_COUNTERS_MAX;
        const UnalignedCounter *start = (const UnalignedCounter *)counters + first;
        const uint64_t bits = counter_bits(start, piece);
        if (bits)
            packet_add_counters(record, first, start, piece, bits);
    }
}
