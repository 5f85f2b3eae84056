// The bytes of an ordinary file, in chunks: only those written since the last checkpoint are in
// memory, and a snapshot shares the unchanged ones.
#pragma once

#include "fs/tree/blobs.h"
#include "merge/base/wire.h"

#define CONTENT_SIZE_MAX (UINT64_C(16) << 30)

typedef struct Content Content;

Content *content_new(void);
void content_free(Content *content);
uint64_t content_size(const Content *content);

// The caller keeps within the size. Gives -EIO for a damaged chunk.
int content_read(const Content *content, Blobs *blobs, uint64_t offset, size_t size, uint8_t *out);
int content_read_all(const Content *content, Blobs *blobs, size_t limit, GBytes **bytes);

// Loads the chunks that a write, or with `size` 0 a resize, would change only in part. After it the
// change cannot fail, so it can be journaled.
int content_prepare(Content *content, Blobs *blobs, uint64_t offset, size_t size);
int content_write(Content *content, Blobs *blobs, uint64_t offset, Span bytes);
int content_resize(Content *content, Blobs *blobs, uint64_t size);

// Hands the written chunks to `blobs`, to be stored with `frame`. Encoding needs that done.
void content_seal(Content *content, Blobs *blobs, uint64_t frame);
void content_encode(const Content *content, GByteArray *out);
Content *content_decode(Wire *in);

// Appends the Digest of each sealed chunk.
void content_list_blobs(const Content *content, GArray *digests);
