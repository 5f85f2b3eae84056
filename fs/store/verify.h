// Checks all that a store holds, and changes nothing.
#pragma once

#include "fs/base/home.h"

typedef struct {
    char *path;       // NULL if it is not one file's
    GPtrArray *views; // the snapshots that have the file, by name; "" is the live tree
    char *cause;
} Damage;

typedef struct {
    uint64_t records, blobs, snapshots;
    uint64_t journal_entries; // that wait for the next start; 0 while an engine runs
    GPtrArray *damage;
} Verdict;

// Fails only if it cannot begin. Clear `verdict` afterwards, whatever the result.
int verify_store(Home *home, Verdict *verdict);
void verdict_clear(Verdict *verdict);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Verdict, verdict_clear)
