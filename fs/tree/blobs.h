// Content by its SHA-256: notes and the chunks of ordinary files. It stays in memory until a
// checkpoint has stored it.
#pragma once

#include "merge/base/digest.h"

typedef struct Blobs Blobs;

// Reads a blob that is stored already.
typedef int BlobReader(void *context, const Digest *digest, GBytes **bytes);

Blobs *blobs_new(BlobReader *read_stored, void *context);
void blobs_free(Blobs *blobs);

typedef struct {
    GBytes *bytes;
    size_t plain_size; // 0 unless `bytes` is a zlib stream
} UnsavedBlob;

// `frame` is the journal frame whose checkpoint will store it.
void blobs_add(Blobs *blobs, const Digest *digest, UnsavedBlob blob, uint64_t frame);
void blobs_forget_saved(Blobs *blobs, uint64_t frame);

// It has a new reference to the bytes if they are not stored yet, and else none.
UnsavedBlob blobs_unsaved(const Blobs *blobs, const Digest *digest);

// -EIO if it is damaged or missing.
int blobs_read(Blobs *blobs, const Digest *digest, GBytes **bytes);
