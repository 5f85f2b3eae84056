#include "merge/base/digest.h"

#include <nettle/base16.h>
#include <nettle/sha2.h>

Digest digest_of(Span span)
{
    struct sha256_ctx context;
    Digest digest;
    sha256_init(&context);
    sha256_update(&context, span.size, span.data);
    sha256_digest(&context, sizeof digest.bytes, digest.bytes);
    return digest;
}

bool digest_is_of(const Digest *digest, Span span)
{
    const Digest found = digest_of(span);
    return digest_equal(&found, digest);
}

DigestHex digest_hex(const Digest *digest)
{
    DigestHex hex = {{0}};
    base16_encode_update(hex.text, sizeof digest->bytes, digest->bytes);
    return hex;
}

uint64_t digest_fingerprint(const Digest *digest)
{
    uint64_t first;
    memcpy(&first, digest->bytes, sizeof first);
    return GUINT64_FROM_BE(first);
}

uint64_t fingerprint_of(Span span)
{
    const Digest digest = digest_of(span);
    return digest_fingerprint(&digest);
}

void fingerprint_starts(Span span, uint64_t *lengths, size_t count)
{
    struct sha256_ctx context;
    sha256_init(&context);
    for (size_t i = 0, done = 0; i < count; i++) {
        sha256_update(&context, lengths[i] - done, span.data + done);
        done = lengths[i];
        struct sha256_ctx finished = context;
        Digest digest;
        sha256_digest(&finished, sizeof digest.bytes, digest.bytes);
        lengths[i] = digest_fingerprint(&digest);
    }
}

guint digest_hash(gconstpointer digest)
{
    return load_u32(((const Digest *)digest)->bytes);
}

gboolean digest_equal(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(Digest)) == 0;
}
