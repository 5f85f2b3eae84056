#include "fs/tree/content.h"

#include "fs/base/system.h"

#define CHUNK_SIZE ((size_t)64 * 1024)

// A chunk may be shorter than CHUNK_SIZE, or absent: the rest reads as zeros.
typedef struct {
    GByteArray *written; // if set, it replaces the sealed content
    bool sealed;
    Digest digest;
} Chunk;

struct Content {
    uint64_t size;
    GArray *chunks;
};

static void chunk_clear(void *data)
{
    g_clear_pointer(&((Chunk *)data)->written, g_byte_array_unref);
}

Content *content_new(void)
{
    Content *content = g_new0(Content, 1);
    content->chunks = g_array_new(FALSE, TRUE, sizeof(Chunk));
    g_array_set_clear_func(content->chunks, chunk_clear);
    return content;
}

void content_free(Content *content)
{
    g_array_unref(content->chunks);
    g_free(content);
}

uint64_t content_size(const Content *content)
{
    return content->size;
}

static Chunk *chunk_at(const Content *content, uint64_t offset)
{
    const uint64_t index = offset / CHUNK_SIZE;
    return index < content->chunks->len ? &g_array_index(content->chunks, Chunk, index) : NULL;
}

int content_read(const Content *content, Blobs *blobs, uint64_t offset, size_t size, uint8_t *out)
{
    for (size_t done = 0, step; done < size; done += step) {
        const size_t within = (offset + done) % CHUNK_SIZE;
        step = MIN(size - done, CHUNK_SIZE - within);
        const Chunk *chunk = chunk_at(content, offset + done);
        g_autoptr(GBytes) stored = NULL;
        Span held = {NULL, 0};
        if (chunk && chunk->written) {
            held = span_of(chunk->written);
        } else if (chunk && chunk->sealed) {
            TRY(blobs_read(blobs, &chunk->digest, &stored));
            held = span_of_bytes(stored);
        }
        const size_t present = held.size > within ? MIN(step, held.size - within) : 0;
        if (present)
            memcpy(out + done, held.data + within, present);
        memset(out + done + present, 0, step - present);
    }
    return 0;
}

int content_read_all(const Content *content, Blobs *blobs, size_t limit, GBytes **bytes)
{
    if (content->size > limit)
        return -EFBIG;
    g_autofree uint8_t *data = g_try_malloc(content->size + 1);
    if (!data)
        return -ENOMEM;
    TRY(content_read(content, blobs, 0, content->size, data));
    *bytes = g_bytes_new_take(g_steal_pointer(&data), content->size);
    return 0;
}

// Loads the chunk that `offset` cuts in two.
static int load_cut_chunk(Content *content, Blobs *blobs, uint64_t offset)
{
    Chunk *chunk = chunk_at(content, offset);
    if (offset % CHUNK_SIZE == 0 || !chunk || chunk->written || !chunk->sealed)
        return 0;
    GBytes *stored = NULL;
    TRY(blobs_read(blobs, &chunk->digest, &stored));
    chunk->written = g_bytes_unref_to_array(stored);
    return 0;
}

int content_prepare(Content *content, Blobs *blobs, uint64_t offset, size_t size)
{
    if (offset > CONTENT_SIZE_MAX || size > CONTENT_SIZE_MAX - offset)
        return -EFBIG;
    TRY(load_cut_chunk(content, blobs, offset));
    return load_cut_chunk(content, blobs, offset + size);
}

int content_write(Content *content, Blobs *blobs, uint64_t offset, Span bytes)
{
    TRY(content_prepare(content, blobs, offset, bytes.size));
    for (size_t done = 0, step; done < bytes.size; done += step) {
        const size_t within = (offset + done) % CHUNK_SIZE;
        step = MIN(bytes.size - done, CHUNK_SIZE - within);
        const guint index = (guint)((offset + done) / CHUNK_SIZE);
        if (index >= content->chunks->len)
            g_array_set_size(content->chunks, index + 1);
        Chunk *chunk = &g_array_index(content->chunks, Chunk, index);
        if (!chunk->written)
            chunk->written = g_byte_array_new();
        const size_t length = chunk->written->len;
        g_byte_array_set_size(chunk->written, (guint)MAX(length, within + step));
        if (within > length)
            memset(chunk->written->data + length, 0, within - length);
        memcpy(chunk->written->data + within, bytes.data + done, step);
        content->size = MAX(content->size, offset + done + step);
    }
    return 0;
}

int content_resize(Content *content, Blobs *blobs, uint64_t size)
{
    TRY(content_prepare(content, blobs, size, 0));
    const guint kept = (guint)((size + CHUNK_SIZE - 1) / CHUNK_SIZE);
    if (kept < content->chunks->len)
        g_array_set_size(content->chunks, kept);
    const Chunk *last = chunk_at(content, size);
    if (last && last->written && last->written->len > size % CHUNK_SIZE)
        g_byte_array_set_size(last->written, (guint)(size % CHUNK_SIZE));
    content->size = size;
    return 0;
}

void content_seal(Content *content, Blobs *blobs, uint64_t frame)
{
    for (guint i = 0; i < content->chunks->len; i++) {
        Chunk *chunk = &g_array_index(content->chunks, Chunk, i);
        if (!chunk->written)
            continue;
        g_autoptr(GBytes) bytes = g_byte_array_free_to_bytes(g_steal_pointer(&chunk->written));
        chunk->digest = digest_of(span_of_bytes(bytes));
        chunk->sealed = true;
        blobs_add(blobs, &chunk->digest, (UnsavedBlob){bytes}, frame);
    }
}

void content_encode(const Content *content, GByteArray *out)
{
    wire_put(out, content->size);
    wire_put(out, content->chunks->len);
    for (guint i = 0; i < content->chunks->len; i++) {
        const Chunk *chunk = &g_array_index(content->chunks, Chunk, i);
        wire_put(out, chunk->sealed);
        if (chunk->sealed)
            wire_put_raw(out, &chunk->digest, sizeof chunk->digest);
    }
}

Content *content_decode(Wire *in)
{
    Content *content = content_new();
    content->size = wire_get_up_to(in, CONTENT_SIZE_MAX);
    g_array_set_size(content->chunks, wire_get_length(in));
    for (guint i = 0; i < content->chunks->len; i++) {
        Chunk *chunk = &g_array_index(content->chunks, Chunk, i);
        chunk->sealed = wire_get_up_to(in, 1);
        if (chunk->sealed)
            wire_get_raw(in, &chunk->digest, sizeof chunk->digest);
    }
    return content;
}

void content_list_blobs(const Content *content, GArray *digests)
{
    for (guint i = 0; i < content->chunks->len; i++) {
        const Chunk *chunk = &g_array_index(content->chunks, Chunk, i);
        if (chunk->sealed)
            g_array_append_val(digests, chunk->digest);
    }
}
