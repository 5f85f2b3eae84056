// Writes an archive to a file, one record at a time. Call the functions in the order they have
// here. After an error they do nothing, and the last one returns it.
#pragma once

#include "fs/shards/archive.h"

typedef struct ArchiveWriter ArchiveWriter;

// `fd` is an empty file, and stays the caller's.
ArchiveWriter *archive_writer_new(int fd);
void archive_writer_free(ArchiveWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArchiveWriter, archive_writer_free)

// The shares of the objects are numbered by `labels`.
void archive_write_head(ArchiveWriter *writer, const Settings *settings, const Labels *labels);

// For each object, by path: the notes that it names and that are not written yet, then itself.
bool archive_lacks_notes(const ArchiveWriter *writer, const NotesId *id);
void archive_write_notes(ArchiveWriter *writer, const NotesId *id, Span notes);
void archive_write_object(ArchiveWriter *writer, const char *path, const Object *object);

// Returns 0 or -errno, and says nothing. -EFBIG is for the limits of the format.
int archive_write_end(ArchiveWriter *writer);
