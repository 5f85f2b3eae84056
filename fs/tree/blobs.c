#include "fs/tree/blobs.h"

#include "fs/base/compression.h"
#include "fs/base/system.h"

typedef struct {
    Digest digest;
    GBytes *bytes;
    size_t plain_size; // as in UnsavedBlob
    uint64_t frame;
} Held;

struct Blobs {
    BlobReader *read_stored;
    void *context;
    GHashTable *unsaved; // Digest -> Held
    // Many small reads of one chunk follow each other.
    Held last_read;
};

static void held_free(void *data)
{
    g_bytes_unref(((Held *)data)->bytes);
    g_free(data);
}

Blobs *blobs_new(BlobReader *read_stored, void *context)
{
    Blobs *blobs = g_new0(Blobs, 1);
    blobs->read_stored = read_stored;
    blobs->context = context;
    blobs->unsaved = g_hash_table_new_full(digest_hash, digest_equal, NULL, held_free);
    return blobs;
}

void blobs_free(Blobs *blobs)
{
    g_hash_table_unref(blobs->unsaved);
    g_bytes_unref(blobs->last_read.bytes);
    g_free(blobs);
}

void blobs_add(Blobs *blobs, const Digest *digest, UnsavedBlob blob, uint64_t frame)
{
    Held *held = g_hash_table_lookup(blobs->unsaved, digest);
    if (!held) {
        held = g_new(Held, 1);
        *held = (Held){*digest, g_bytes_ref(blob.bytes), blob.plain_size};
        g_hash_table_insert(blobs->unsaved, &held->digest, held);
    }
    held->frame = MAX(held->frame, frame);
}

static gboolean is_saved(gpointer digest, gpointer held, gpointer frame)
{
    (void)digest;
    return ((const Held *)held)->frame <= *(const uint64_t *)frame;
}

void blobs_forget_saved(Blobs *blobs, uint64_t frame)
{
    g_hash_table_foreach_remove(blobs->unsaved, is_saved, &frame);
}

UnsavedBlob blobs_unsaved(const Blobs *blobs, const Digest *digest)
{
    const Held *held = g_hash_table_lookup(blobs->unsaved, digest);
    return held ? (UnsavedBlob){g_bytes_ref(held->bytes), held->plain_size} : (UnsavedBlob){0};
}

static int read_anew(const Blobs *blobs, const Digest *digest, GBytes **bytes)
{
    const Held *held = g_hash_table_lookup(blobs->unsaved, digest);
    if (!held)
        return blobs->read_stored(blobs->context, digest, bytes);
    *bytes = held->plain_size ? decompress(span_of_bytes(held->bytes), held->plain_size)
                              : g_bytes_ref(held->bytes);
    return *bytes ? 0 : -EIO;
}

int blobs_read(Blobs *blobs, const Digest *digest, GBytes **bytes)
{
    Held *last = &blobs->last_read;
    if (!last->bytes || !digest_equal(&last->digest, digest)) {
        g_clear_pointer(&last->bytes, g_bytes_unref);
        last->digest = *digest;
        TRY(read_anew(blobs, digest, &last->bytes));
    }
    *bytes = g_bytes_ref(last->bytes);
    return 0;
}
