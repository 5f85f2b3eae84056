// Writes a new profile to OUT, all of it or nothing.
#pragma once

#include "merge/formats/modules.h"

#define OUTPUT_OPTION                                                       \
    {                                                                       \
        "output", 'o', "OUT", "the directory, or the one file, to write to" \
    }

typedef struct ProfileWriter ProfileWriter;

// OUT is one file if it is named like one, and otherwise a directory, which may be missing.
ProfileWriter *profile_writer_new(const char *out);
void profile_writer_free(ProfileWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProfileWriter, profile_writer_free)

// The name that OUT gives to its one object, or NULL if it is a directory or a file of modules.
const char *profile_writer_only_path(const ProfileWriter *writer);

// Holds an object for writing. `counts` or `notes` may be NULL.
void profile_writer_add(ProfileWriter *writer, const char *path, GBytes *counts, GBytes *notes);

// The same for a module, which it takes. In a directory, modules get their indexes too.
void profile_writer_add_module(ProfileWriter *writer, const char *path, Module *module);

// Files of the same names are replaced. It refuses a directory with other counts in it, which would
// pass for a part of the result. Returns 0, or says why not and returns -errno.
int profile_writer_commit(ProfileWriter *writer);
