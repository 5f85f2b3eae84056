// SHA-256, the name of stored content.
#pragma once

#include "merge/base/base.h"

typedef struct {
    uint8_t bytes[32];
} Digest;

typedef struct {
    char text[2 * sizeof(Digest) + 1];
} DigestHex;

Digest digest_of(Span span);
bool digest_is_of(const Digest *digest, Span span);
DigestHex digest_hex(const Digest *digest);

// The first 64 bits of the digest, for telling apart things that nobody forges.
uint64_t digest_fingerprint(const Digest *digest);
uint64_t fingerprint_of(Span span);

// Takes ascending lengths, and replaces each by the fingerprint of that many first bytes.
void fingerprint_starts(Span span, uint64_t *lengths, size_t count);

// For GHashTable.
guint digest_hash(gconstpointer digest);
gboolean digest_equal(gconstpointer a, gconstpointer b);
