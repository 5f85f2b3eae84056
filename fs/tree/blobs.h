// Content by its SHA-256: notes and the chunks of ordinary files. It stays in memory until a
// checkpoint has stored it.
#pragma once

#include "merge/base/digest.h"

typedef struct Store Store;
typedef struct Blobs Blobs;

Blobs *blobs_new(Store *store);
void blobs_free(Blobs *blobs);

// `frame` is the journal frame whose checkpoint will store it.
void blobs_add(Blobs *blobs, const Digest *digest, GBytes *bytes, uint64_t frame);
void blobs_forget_saved(Blobs *blobs, uint64_t frame);

// A new reference if the content is not stored yet, else NULL.
GBytes *blobs_unsaved(const Blobs *blobs, const Digest *digest);

// -EIO if it is damaged or missing.
int blobs_read(Blobs *blobs, const Digest *digest, GBytes **bytes);
