// Profiles that are exported archives.
#pragma once

#include "fs/shards/archive.h"
#include "tools/profile/profile.h"

// Whether a regular file is named like an archive, or starts like one.
bool file_is_archive(const char *path);

// These return 0, or say why not and return -errno. The first does not look at the content.
int archive_file_read(const char *path, GBytes **file);
int archive_file_parse(const char *name, GBytes *file, Archive **archive);

// Adds the objects of the archive that a new profile names. `settings`, which may be NULL, are laid
// over those that it was exported with.
int profile_archive_load(Profile *profile, const json_t *settings);
