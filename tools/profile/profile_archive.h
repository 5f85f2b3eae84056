// Profiles that are exported archives.
#pragma once

#include "fs/shards/archive.h"
#include "tools/profile/profile.h"

// Whether a regular file is named like an archive, or starts like one.
bool file_is_archive(const char *path);

// These say why if they return -errno. The first gives a descriptor, and does not look at the
// content.
int archive_file_open(const char *path);
int archive_file_parse(const char *name, int fd, ArchiveKeeping keeping, Archive **archive);

// Adds the objects of the archive that a new profile names. `settings`, which may be NULL, are laid
// over those that it was exported with.
int profile_archive_load(Profile *profile, const json_t *settings);
