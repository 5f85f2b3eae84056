// An archive: objects with their builds, labels and notes, in one file. docs/shards.md has the
// format. Equal facts give equal bytes, in whatever order they were collected.
#pragma once

#include "merge/model/object.h"
#include "merge/model/settings.h"

#define ARCHIVE_SUFFIX ".gcdafs"
#define ARCHIVE_MAGIC "\211gcdafs\n"
#define ARCHIVE_SIZE_MAX (4000 * MIB) // of the file, and of what it holds besides notes
#define ARCHIVE_RECORD_MAX (512 * MIB)
enum { ARCHIVE_FORMAT = 1, ARCHIVE_MAGIC_SIZE = sizeof ARCHIVE_MAGIC - 1 };

// The values are stored.
typedef enum { RECORD_END, RECORD_HEAD, RECORD_NOTES, RECORD_OBJECT } ArchiveRecordKind;

typedef struct {
    char *path;
    Object *object;
} ArchivedObject;

typedef struct {
    GBytes *file;
    Settings *settings; // of the view that was exported
    Labels *labels;
    GPtrArray *objects; // of ArchivedObject, sorted by path
    GHashTable *notes;  // by Digest; they stay compressed, in `file`
} Archive;

// Trusts nothing, and reads nothing but `file`. Returns NULL and a phrase in `problem`, which the
// caller frees, unless every part of it is sound.
Archive *archive_parse(GBytes *file, char **problem);
void archive_free(Archive *archive);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_free)

// The notes that one of its objects names. NULL if memory is short. Any thread may call it.
GBytes *archive_notes(const Archive *archive, const Digest *digest);

// Whether an object may have this path, in an archive and in any store.
bool archive_path_is_valid(const char *path);
