// Checks all that a store holds, and changes nothing.
#pragma once

#include "fs/base/home.h"

typedef enum {
    DAMAGE_FILE,
    DAMAGE_SETTINGS,
    DAMAGE_LABELS,
    DAMAGE_SNAPSHOT_LIST,
    DAMAGE_DATABASE,
    DAMAGE_JOURNAL,
} DamageKind;

typedef struct {
    DamageKind kind;
    char *path;       // only of a file
    GPtrArray *views; // the snapshots that have the file or settings, by name; "" is the live tree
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
