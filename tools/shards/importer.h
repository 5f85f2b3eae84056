// Hands profiles to the engine of DIR, one at a time, for import and pull.
#pragma once

#include "fs/service/client.h"
#include "tools/cli/command.h"

#define REVIVE_OPTION                                              \
    {                                                              \
        "revive", 0, NULL, "also take counts that a reset dropped" \
    }

// Start from IMPORTER_INIT. DIR is the first operand, and is made when the first sound profile
// comes. The options are --as, --binary, --json, --label, --map and --revive.
typedef struct {
    const Arguments *arguments;
    Client client;
    uint64_t profiles, news, refused;
    uint64_t mapped, left_out, equal; // objects
} Importer;

#define IMPORTER_INIT(given) ((Importer){given, CLIENT_INIT})

// A profile that cannot be used is named and counted. These fail only if DIR cannot be.
int importer_add_profile(Importer *importer, const char *name);
int importer_add_archive(Importer *importer, const char *path, const char *name);

// Saves, and reports. Fails if a profile was refused, or if a shard's counts are out of view.
int importer_finish(Importer *importer);

void importer_clear(Importer *importer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Importer, importer_clear)
