// Which programs and libraries the coverage of a profile's modules is about.
#pragma once

#include "tools/profile/binaries.h"
#include "tools/profile/reading.h"

typedef struct {
    Reading reading;
    KeyedList keys;
    uint64_t names_hash;
    GPtrArray *programs; // that dumped it, where its builds do not know their binaries
    GPtrArray *own;      // the Mapping of each binary that its counts are of; may be empty
} DumpedModule;

// Start from {0}.
typedef struct {
    GPtrArray *modules; // of DumpedModule: those that have counts
    Binaries binaries;
    GPtrArray *chosen;   // of Binary, each with a mapping; those that never ran come last
    GHashTable *codes;   // a Binary -> the Code that the profile has of it
    GPtrArray *unmapped; // see MappedSources
} MappedBinaries;

// `named` are paths, and may be NULL. Returns 0, or says why not and returns -errno.
int mapped_binaries_find(MappedBinaries *found, const Profile *profile, const GPtrArray *named);
void mapped_binaries_clear(MappedBinaries *found);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MappedBinaries, mapped_binaries_clear)

bool entry_is_module(const ProfileEntry *entry);
