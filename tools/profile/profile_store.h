// The profiles that lie in the store of a gcdafs directory.
#pragma once

#include "fs/service/reader.h"
#include "tools/profile/profile.h"

// Which part of which view a name stands for.
typedef struct {
    char *home;     // the gcdafs directory; NULL if the name is in none
    char *snapshot; // NULL for the live view
    char *label;    // as its directory is spelled; NULL for all
    char *prefix;   // of the objects meant: empty, or ending in a slash
    char *path;     // the whole name, resolved; NULL for DIR@SNAPSHOT
} StoreAddress;

// It has no home if its files say all there is, or are all we may read.
StoreAddress store_address_of_existing(const char *name);

// It has no home unless it is DIR@SNAPSHOT, or lies in a view that a mount would show:
// DIR/.snapshots/NAME, DIR/.labels/NAME or both.
StoreAddress store_address_of_missing(const char *name);

// Whichever of the two suits the name.
StoreAddress store_address_of(const char *name);

void store_address_clear(StoreAddress *address);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StoreAddress, store_address_clear)

typedef struct {
    Reader *reader;
    bool owns_reader;
    View *view;
    const Snapshot *snapshot; // NULL for the live view
    char *prefix;
    GPtrArray *never_ran; // objects that the view has only under other prefixes
    pthread_mutex_t lock; // It guards the reader's store.
} StoredProfile;

// Adds the objects to a new profile. It opens a reader if `reader` is NULL. `settings`, which may
// be NULL, are laid over those of the view, unless that is of one label.
int profile_store_load(Profile *profile, const StoreAddress *address, Reader *reader,
                       const json_t *settings);

// NULL for any other kind of profile.
const StoredProfile *profile_stored(const Profile *profile);

// A snapshot of a store that is open already. Free it before the reader.
int profile_open_snapshot(Reader *reader, const char *snapshot, Profile **profile);
