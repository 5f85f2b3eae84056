#include "fs/engine/notes/source_hashes.h"

#include "merge/base/digest.h"

#include <pthread.h>

enum { SOURCE_HASHES_MAX = 50000 };

typedef struct {
    uint64_t signature; // first, as it is the key
    uint64_t hash;
} SourceHash;

struct SourceHashes {
    pthread_mutex_t lock;
    GHashTable *known;
};

SourceHashes *source_hashes_new(void)
{
    SourceHashes *hashes = g_new(SourceHashes, 1);
    *hashes = (SourceHashes){PTHREAD_MUTEX_INITIALIZER,
                             g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL)};
    return hashes;
}

void source_hashes_free(SourceHashes *hashes)
{
    g_hash_table_unref(hashes->known);
    pthread_mutex_destroy(&hashes->lock);
    g_free(hashes);
}

uint64_t source_hashes_recall(SourceHashes *hashes, const struct stat *status)
{
    const uint64_t signature = file_signature(status);
    pthread_mutex_lock(&hashes->lock);
    const SourceHash *known = g_hash_table_lookup(hashes->known, &signature);
    const uint64_t hash = known ? known->hash : 0;
    pthread_mutex_unlock(&hashes->lock);
    return hash;
}

static void remember(SourceHashes *hashes, SourceHash hashed)
{
    pthread_mutex_lock(&hashes->lock);
    if (g_hash_table_size(hashes->known) >= SOURCE_HASHES_MAX)
        g_hash_table_remove_all(hashes->known);
    g_hash_table_add(hashes->known, g_memdup2(&hashed, sizeof hashed));
    pthread_mutex_unlock(&hashes->lock);
}

uint64_t source_hashes_add(SourceHashes *hashes, const struct stat *status, Span text)
{
    const uint64_t hash = fingerprint_of(text);
    // Timestamps are coarse: a file this young can change again and keep its signature.
    if (now() - time_of(status->st_ctim) > NS_PER_SECOND / 10)
        remember(hashes, (SourceHash){file_signature(status), hash});
    return hash;
}
