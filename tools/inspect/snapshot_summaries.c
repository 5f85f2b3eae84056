#include "tools/inspect/snapshot_summaries.h"

#include "fs/base/staged_file.h"
#include "tools/inspect/comparison.h"
#include "tools/profile/profile_store.h"

#include <inttypes.h>
#include <stdio.h>

#define CACHE_NAME "summaries.json"

enum { CACHE_SIZE_MAX = 64 << 20, CONTENT_ID_DIGITS = 16 };

typedef struct {
    const Profile *profile;
    Digest *digests; // for each entry
    atomic_bool damaged;
} Hashing;

static void hash_entry(uint32_t index, uint32_t worker, void *context)
{
    (void)worker;
    Hashing *hashing = context;
    const ProfileEntry *entry = hashing->profile->entries->pdata[index];
    g_autoptr(GBytes) counts = NULL;
    if (entry->has_counts && profile_read_file(hashing->profile, entry, &counts, NULL) < 0)
        hashing->damaged = true;
    if (counts)
        hashing->digests[index] = digest_of(span_of_bytes(counts));
}

// A hash of the names and bytes of the .gcda files.
static json_t *content_id(const Profile *profile)
{
    g_autofree Digest *digests = g_new(Digest, profile->entries->len + 1);
    Hashing hashing = {profile, digests};
    parallel_each(NULL, profile->entries->len, hash_entry, &hashing);
    if (hashing.damaged)
        return json_null();
    g_autoptr(GByteArray) listing = g_byte_array_new();
    for (guint i = 0; i < profile->entries->len; i++) {
        const ProfileEntry *entry = profile->entries->pdata[i];
        if (entry->has_counts) {
            wire_put_text(listing, entry->path);
            wire_put_raw(listing, &digests[i], sizeof(Digest));
        }
    }
    const Digest digest = digest_of(span_of(listing));
    return json_stringn(digest_hex(&digest).text, CONTENT_ID_DIGITS);
}

static json_t *summarise(const Profile *before, const Profile *profile)
{
    g_auto(Comparison) comparison = {0};
    const bool compared = before && comparison_run(&comparison, before, profile, NULL, 0) == 0;
    const Census census = view_census(profile_stored(profile)->view);
    return json_pack("{so so so so}", "runs", json_count(census.runs), "objects",
                     json_count(census.objects), "content_id", content_id(profile), "overlap",
                     compared ? json_real(comparison.overlap) : json_null());
}

// The key names the snapshot before too, since pruning can change which one that is.
static char *cache_key(const Snapshot *before, const Snapshot *snapshot)
{
    return g_strdup_printf(GCDAFS_VERSION " %" PRIu64 " %" PRIu64 " %" PRId64,
                           before ? before->generation : 0, snapshot->generation, snapshot->time);
}

static json_t *load_cache(const Home *home)
{
    g_autoptr(GBytes) bytes = NULL;
    if (read_file_at(home->store, CACHE_NAME, CACHE_SIZE_MAX, &bytes) < 0)
        return NULL;
    return json_loadb(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0, NULL);
}

// If this fails, the next listing only takes longer. Root leaves no files in another user's store.
static void save_cache(const Home *home, const json_t *cache)
{
    struct stat store;
    if (fstat(home->store, &store) < 0 || store.st_uid != geteuid())
        return;
    g_autofree char *text = json_dumps(cache, JSON_COMPACT);
    g_auto(StagedFile) file = {0};
    if (staged_file_write(&file, home->store, CACHE_NAME, 0600, span_of_text(text)) == 0)
        staged_file_commit(&file);
}

static Profile *open_or_null(Reader *reader, const Snapshot *snapshot)
{
    Profile *profile = NULL;
    return snapshot && profile_open_snapshot(reader, snapshot->name, &profile) == 0 ? profile
                                                                                    : NULL;
}

json_t *snapshot_summaries(Reader *reader)
{
    const Home *home = &reader->client.home;
    g_autoptr(json_t) cached = load_cache(home);
    g_autoptr(json_t) current = json_object();
    json_t *summaries = json_array();
    g_auto(Progress) progress = {"reading snapshots"};
    g_autoptr(Profile) previous = NULL; // of the snapshot before, if it had to be read
    for (guint i = 0; i < reader->snapshots->len; i++) {
        const Snapshot *before = i ? reader->snapshots->pdata[i - 1] : NULL;
        g_autofree char *key = cache_key(before, reader->snapshots->pdata[i]);
        g_autoptr(Profile) older = g_steal_pointer(&previous);
        json_t *summary = json_incref(json_object_get(cached, key));
        if (!summary) {
            progress_show(&progress, i, reader->snapshots->len);
            older = older ? older : open_or_null(reader, before);
            previous = open_or_null(reader, reader->snapshots->pdata[i]);
            summary = previous
                          ? summarise(older, previous)
                          : json_pack("{sn sn sn sn}", "runs", "objects", "content_id", "overlap");
        }
        if (json_text_at(summary, "content_id"))
            json_object_set(current, key, summary);
        json_array_append_new(summaries, summary);
    }
    if (!json_equal(cached, current))
        save_cache(home, current);
    return summaries;
}
