// Finds the place of a dump, and sees to it that its file exists as if the runtime had made it. So
// whoever lists a directory finds every name, and only the bytes wait until someone asks for them.
//
// A dump that is aimed outside DIR also gets an empty stand-in where it was aimed, so that a
// project's own `rm *.gcda` finds something to remove.
#pragma once

#include "fs/run/spool_names.h"
#include "tools/preload/system.h"

typedef struct {
    const char *place;
    const char *outside; // where it was aimed, or NULL
    const char *label;   // from a path in .labels, or NULL
    size_t place_length;
    SpoolName *name; // Once it is made: its entry in the spool's table, or NULL.
    bool made_file;
    bool has_alias;
    bool is_provisional; // The next dump must look again, even if the directory stays as it is.
} Aim;

#pragma GCC visibility push(hidden)

// One thread at a time may call these.

// Call it when a runtime starts on its objects: what is known of directories may be out of date.
void names_begin_round(void);

// Only finds the place. The result lasts until the next call. False if the dump must go the plain
// way.
bool names_find(const char *path, Aim *aim);

// For the aim that was just found. The same goes for its result.
bool names_make(Aim *aim, bool from_clang);

// Mixes in what changes whenever an entry comes or goes in the directories of the aim that was just
// found. 0 if that cannot be relied on.
uint64_t names_mix_directory_state(uint64_t state);

// Opens that place in a mount whose engine is out of reach, as the runtime would. -1 on failure.
int names_open_in_mount(void);

// The same for the file that was aimed at. One that was made in its place is removed.
int names_open_plain(const Aim *aim, bool from_clang);

// Its entry in the spool's table, or NULL.
SpoolName *names_entry(const Aim *aim);

// Call it before any seccomp filter is set.
void names_prepare(void);

#pragma GCC visibility pop
