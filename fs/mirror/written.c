#include "fs/mirror/written.h"

#include "merge/base/names.h"
#include "merge/base/zero_runs.h"

// A file system may stamp files with a clock that ticks this slowly.
#define CLOCK_TICK (NS_PER_SECOND / 50)
#define WHOLE_SECONDS_TICK (2 * NS_PER_SECOND)

typedef struct {
    Written written;
    uint64_t met_in; // a pass
    char path[];
} Entry;

struct WrittenFiles {
    Engine *engine;
    GHashTable *entries; // by path; NULL until they are needed
    size_t other_files;
    uint64_t pass;
    Compressor *compressor; // NULL until it is needed
};

WrittenFiles *written_files_new(Engine *engine)
{
    return g_memdup2(&(WrittenFiles){.engine = engine}, sizeof(WrittenFiles));
}

void written_files_free(WrittenFiles *files)
{
    g_clear_pointer(&files->entries, g_hash_table_unref);
    g_clear_pointer(&files->compressor, compressor_free);
    g_free(files);
}

static Written decode(Span value)
{
    Wire in = wire_open(value);
    Written written = {.kind = (WrittenKind)wire_get_up_to(&in, WRITTEN_FOLDED)};
    written.signature = wire_get(&in);
    written.version = wire_get(&in);
    written.has_base = wire_left(&in) > 0;
    if (written.has_base) {
        written.base_size = (size_t)wire_get_up_to(&in, IMAGE_SIZE_MAX);
        written.base = wire_get_span(&in);
    }
    if (wire_left(&in) > 0)
        written.size_without_zeros = (size_t)wire_get(&in);
    return written;
}

static GByteArray *encode(Written written)
{
    GByteArray *value = g_byte_array_sized_new((guint)written.base.size + 6 * WIRE_NUMBER_MAX);
    if (written.kind) {
        wire_put(value, written.kind);
        wire_put(value, written.signature);
        wire_put(value, written.version);
    }
    if (written.kind && written.has_base) {
        wire_put(value, written.base_size);
        wire_put_span(value, written.base);
    }
    if (written.kind && written.size_without_zeros)
        wire_put(value, written.size_without_zeros);
    return value;
}

static bool is_other_file(const Entry *entry)
{
    return entry->written.kind && entry->written.kind != WRITTEN_DIRECTORY &&
           !name_is_updated_in_place(entry->path);
}

// `value` is the fact itself, and `entry` is NULL for a path that has none yet.
static void follow_fact(WrittenFiles *files, Entry *entry, const char *path, Span value)
{
    if (!entry) {
        const size_t size = strlen(path) + 1;
        entry = g_malloc0(sizeof *entry + size);
        g_hash_table_insert(files->entries, memcpy(entry->path, path, size), entry);
    }
    files->other_files -= is_other_file(entry);
    entry->written = decode(value);
    entry->met_in = files->pass;
    files->other_files += is_other_file(entry);
    if (!value.size)
        g_hash_table_remove(files->entries, path);
}

static GHashTable *entries_of(WrittenFiles *files)
{
    const State *state = engine_state(files->engine);
    if (files->entries)
        return files->entries;
    files->entries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    GHashTableIter facts;
    g_hash_table_iter_init(&facts, state->facts);
    for (void *key, *value; g_hash_table_iter_next(&facts, &key, &value);)
        if (g_str_has_prefix(key, FACT_WRITTEN))
            follow_fact(files, NULL, (char *)key + strlen(FACT_WRITTEN), span_of_bytes(value));
    return files->entries;
}

Written written_get(WrittenFiles *files, const char *path)
{
    const Entry *entry = g_hash_table_lookup(entries_of(files), path);
    return entry ? entry->written : (Written){0};
}

Written written_in_facts(GHashTable *facts, const char *path)
{
    g_autofree char *key = g_strconcat(FACT_WRITTEN, path, NULL);
    GBytes *value = g_hash_table_lookup(facts, key);
    return value ? decode(span_of_bytes(value)) : (Written){0};
}

void written_set(WrittenFiles *files, const char *path, Written written)
{
    Entry *entry = g_hash_table_lookup(entries_of(files), path);
    g_autofree char *key = g_strconcat(FACT_WRITTEN, path, NULL);
    g_autoptr(GByteArray) value = encode(written);
    engine_set_fact(files->engine, key, span_of(value));
    follow_fact(files, entry, path, state_fact(engine_state(files->engine), key));
}

void written_set_counts(WrittenFiles *files, const char *path, Span image, uint64_t version,
                        uint64_t signature)
{
    if (!files->compressor)
        files->compressor = compressor_new();
    g_autoptr(GBytes) rest = zero_runs_remove(image);
    g_autoptr(GBytes) base = compressor_run(files->compressor, span_of_bytes(rest));
    written_set(files, path,
                (Written){WRITTEN_COUNTS, signature, version, true, image.size, span_of_bytes(base),
                          g_bytes_get_size(rest)});
}

GBytes *written_content(Written written)
{
    if (!written.size_without_zeros)
        return decompress(written.base, written.base_size);
    g_autoptr(GBytes) rest = decompress(written.base, written.size_without_zeros);
    return rest ? zero_runs_restore(span_of_bytes(rest), written.base_size) : NULL;
}

bool written_has_other_files(WrittenFiles *files)
{
    entries_of(files);
    return files->other_files > 0;
}

GPtrArray *written_paths(WrittenFiles *files, WrittenFilter *wanted, const void *context)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH_VALUE (const Entry, entry, entries_of(files))
        if (!wanted || wanted(entry->path, entry->written.kind, context))
            g_ptr_array_add(paths, g_strdup(entry->path));
    return paths;
}

void written_begin_pass(WrittenFiles *files)
{
    entries_of(files);
    files->pass++;
}

void written_meet(WrittenFiles *files, const char *path)
{
    Entry *entry = g_hash_table_lookup(entries_of(files), path);
    if (entry)
        entry->met_in = files->pass;
}

GPtrArray *written_paths_not_met(WrittenFiles *files)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH_VALUE (const Entry, entry, entries_of(files))
        if (entry->met_in != files->pass)
            g_ptr_array_add(paths, g_strdup(entry->path));
    return paths;
}

uint64_t written_trusted_signature(const struct stat *status, int64_t before)
{
    const int64_t tick = status->st_ctim.tv_nsec ? CLOCK_TICK : WHOLE_SECONDS_TICK;
    return time_of(status->st_ctim) + tick < before ? file_signature(status) : 0;
}

uint64_t written_signature(WrittenKind kind, const struct stat *status)
{
    if (kind != WRITTEN_FILE)
        return file_signature(status);
    // No hash of its content is kept, so this must survive a copy of the directory. Otherwise the
    // copy would replace what the store has had since.
    return file_signature(&(struct stat){
        .st_ino = status->st_mode, .st_size = status->st_size, .st_mtim = status->st_mtim});
}

bool written_is_as_left(Written written, const struct stat *status)
{
    const bool is_still_empty = written.has_base && written.base_size == 0 &&
                                S_ISREG(status->st_mode) && status->st_size == 0 &&
                                written.version == fingerprint_of(span_of_text(""));
    return is_still_empty || written_signature(written.kind, status) == written.signature;
}
