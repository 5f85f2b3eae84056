// The spool's table of names, and with it the layout of the whole file. It spares a process a
// system call for each file that it dumps, and tells it when a missing file means a reset.
//
// A name is a place in DIR, the absolute path of a dump that was aimed elsewhere, or the key of a
// SpoolCounts. Entries are
// only ever added, without a lock. Each level is 8 times as large as the one before, so that a
// small program touches few pages.
#pragma once

#include "fs/run/spool_format.h"

#include <stdbool.h>

enum { NAME_LEVELS_MAX = 4, NAME_FIRST_LEVEL = 2048, NAME_PROBES = 8 };

enum {
    NAME_HAS_COUNTS = 1 << 0,  // the engine has counts under it, or is about to
    NAME_HAS_ALIAS = 1 << 1,   // the file can be read through a link, so it must never lag
    NAME_IS_READABLE = 1 << 2, // its dumps are of a version that the engine reads
    NAME_IS_LEFT_OUT = 1 << 3, // its last dump was not, so that must become the file
};

typedef struct {
    _Atomic uint64_t key;
    _Atomic uint32_t flags;
    _Atomic uint32_t seen_in;   // the signature of its directory when the file was last there, or 0
    _Atomic uint64_t described; // the key of a description or list that the engine has for it
} SpoolName;

static inline size_t spool_level_offset(uint32_t level)
{
    const size_t entries_before = NAME_FIRST_LEVEL * (((size_t)1 << 3 * level) - 1) / 7;
    return SPOOL_HEADER_SIZE + entries_before * sizeof(SpoolName);
}

static inline size_t spool_ring_offset(uint32_t ring)
{
    return spool_level_offset(NAME_LEVELS_MAX) + (size_t)ring * SPOOL_RING_SIZE;
}

static inline uint64_t spool_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

static inline uint64_t spool_name_key(const char *name, size_t length)
{
    uint64_t hash = length;
    uint64_t word = 0;
    for (; length >= sizeof word; length -= sizeof word, name += sizeof word) {
        __builtin_memcpy(&word, name, sizeof word);
        hash = spool_mix(hash, word);
    }
    for (word = 0; length > 0; length--)
        word = word << 8 | (uint8_t)name[length - 1];
    return spool_mix(spool_mix(hash, word), 0) | UINT64_C(1) << 63;
}

// NULL if the name is absent, or with `add`, if there is no room for it.
static inline SpoolName *spool_name(SpoolHeader *spool, uint64_t key, bool add)
{
    for (uint32_t level = 0; level < spool->name_levels && level < NAME_LEVELS_MAX; level++) {
        SpoolName *names = (SpoolName *)((char *)spool + spool_level_offset(level));
        const size_t mask = ((size_t)NAME_FIRST_LEVEL << 3 * level) - 1;
        for (size_t probe = 0; probe < NAME_PROBES; probe++) {
            SpoolName *name = &names[(key + probe) & mask];
            uint64_t held = name->key;
            if (!held && !add)
                return NULL;
            if ((!held && atomic_compare_exchange_strong(&name->key, &held, key)) || held == key)
                return name;
        }
    }
    return NULL;
}
