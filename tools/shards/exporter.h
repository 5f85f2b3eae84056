// Makes an archive of any profile.
#pragma once

#include "tools/profile/profile.h"

#define AS_OPTION                                                                         \
    {                                                                                     \
        "as", 0, "NAME", "a name for plain files; they replace earlier ones of that name" \
    }

#define NAMES_OPTION                                                                             \
    {                                                                                            \
        "binary", 0, "FILE", "keep with plain files the function names in this program", ADDS_UP \
    }

struct Arguments;

// Start from {0}. The functions return 0, or say why not and return -errno.
typedef struct {
    Profile *profile;
    // For a gcdafs directory.
    char *shard;     // the name of its store among shards
    Origin unsealed; // of the dumps that came after it was opened
    // Whether the archive follows the setting `reproducible`. Equal shards then pass for one.
    bool may_be_reproducible;
    // For plain files.
    char *plain; // the name that they count as
    Origin origin;
    const char *label; // NULL for the default one
    bool is_final;     // The origin stands for these very counts, and they have no name.
    GArray *outgrown;  // For a stream: the origins that it would have had while it was shorter.
    struct NotesIndex *names; // These two are from --binary, or NULL.
    GPtrArray *binaries;
} Exporter;

// `as` may be NULL, and is only for plain files. A store goes on under a new origin.
int exporter_open(Exporter *exporter, const char *name, const char *as);
// Gives plain files a label, which must outlive the exporter. It becomes a part of their name.
int exporter_set_label(Exporter *exporter, const char *label);
// Gives plain files the names in the programs of --binary, if there are any.
int exporter_take_names(Exporter *exporter, const struct Arguments *arguments);

void exporter_clear(Exporter *exporter);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Exporter, exporter_clear)

// `fd` is an empty file, which messages call `out`.
int exporter_write(const Exporter *exporter, int fd, const char *out);

// The same, to a file without a name in $TMPDIR, or else in memory. Returns its descriptor.
int exporter_write_to_scratch(const Exporter *exporter);
