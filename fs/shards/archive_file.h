// The frame of an archive on disk: its checksum and its records, read a piece at a time.
#pragma once

#include "merge/base/base.h"

#define ARCHIVE_SUFFIX ".gcdafs"
#define ARCHIVE_MAGIC "\211gcdafs\n"
#define ARCHIVE_SIZE_MAX (4000 * MIB) // of the file, and of what it holds besides notes
#define ARCHIVE_RECORD_MAX (512 * MIB)
enum { ARCHIVE_FORMAT = 2, ARCHIVE_MAGIC_SIZE = sizeof ARCHIVE_MAGIC - 1 };

enum { ARCHIVE_PIECE_SIZE = 64 * 1024 }; // No more of the file is in memory at a time.

// The values are stored.
typedef enum { RECORD_END, RECORD_HEAD, RECORD_NOTES, RECORD_OBJECT } ArchiveRecordKind;

typedef struct {
    uint64_t start, end;
} FileRange;

typedef struct {
    ArchiveRecordKind kind;
    uint64_t size;     // once unpacked
    FileRange stream;  // zlib's
    uint32_t checksum; // the stream's last word, once it has been read
} ArchiveRecord;

typedef struct {
    int fd;
    int error; // of a read that failed, which the functions below take for damage; or 0
} ArchiveFile;

// Checks all that needs no unpacking, and gives where the records lie. Returns NULL, or a phrase
// that says what is wrong, which the caller frees.
char *archive_file_check(ArchiveFile *file, FileRange *records);

// Takes the first record off `records`. False if it is malformed.
bool archive_file_next(ArchiveFile *file, FileRange *records, ArchiveRecord *record);

// The content of a record, or NULL.
GBytes *archive_file_unpack(ArchiveFile *file, const ArchiveRecord *record, uint32_t *checksum);

// Copies the whole file to an empty one. Returns 0 or -errno.
int archive_file_copy(int from, int to);
