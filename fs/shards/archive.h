// An archive: objects with their builds, labels and notes, in one file. docs/archive-format.md has
// the format. Equal facts give equal bytes, in whatever order they were collected.
#pragma once

#include "fs/shards/archive_file.h"
#include "merge/model/object.h"
#include "merge/model/settings.h"

typedef struct {
    char *path;
    ArchiveRecord record;
    bool has_counts;
    Object *object; // NULL under ARCHIVE_ON_DISK
} ArchivedObject;

typedef struct {
    int fd;
    Settings *settings; // of the view that was exported
    Labels *labels;
    GPtrArray *objects; // of ArchivedObject, sorted by path
    GHashTable *notes;  // by Digest; their content stays in the file
} Archive;

// Where the objects are kept once they have been checked.
typedef enum { ARCHIVE_ON_DISK, ARCHIVE_IN_MEMORY } ArchiveKeeping;

// Trusts nothing, and reads nothing but `fd`, of which it keeps a duplicate. Returns NULL and a
// phrase in `problem`, which the caller frees, unless every part of it is sound.
Archive *archive_open(int fd, ArchiveKeeping keeping, char **problem);
void archive_free(Archive *archive);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_free)

// These read from the file: an object, and the notes that one names. They give NULL if memory is
// short or the file has changed. Any thread may call them.
Object *archive_object(const Archive *archive, const ArchivedObject *archived);
GBytes *archive_notes(const Archive *archive, const Digest *digest);

// Whether an object may have this path, in an archive and in any store.
bool archive_path_is_valid(const char *path);
