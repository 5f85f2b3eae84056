#include "fs/mirror/mirror_private.h"

#include "fs/engine/notes/notes_scan.h"
#include "merge/base/names.h"

// A file system may stamp files with a clock that ticks this slowly.
#define CLOCK_TICK (NS_PER_SECOND / 50)
#define WHOLE_SECONDS_TICK (2 * NS_PER_SECOND)

Mirror *mirror_new(Engine *engine)
{
    return g_memdup2(&(Mirror){.engine = engine}, sizeof(Mirror));
}

void mirror_free(Mirror *mirror)
{
    g_clear_pointer(&mirror->compressor, compressor_free);
    g_free(mirror);
}

Engine *mirror_engine(const Mirror *mirror)
{
    return mirror->engine;
}

void mirror_expect_names_at_once(Mirror *mirror)
{
    mirror->names_made_at_once = true;
}

bool mirror_is_busy(const Mirror *mirror)
{
    return mirror->is_busy;
}

static Written written_decode(GBytes *value)
{
    Wire in = wire_open(span_of_bytes(value));
    Written written = {.kind = (WrittenKind)wire_get_up_to(&in, WRITTEN_UNKNOWN)};
    written.signature = wire_get(&in);
    written.version = wire_get(&in);
    written.has_base = wire_left(&in) > 0;
    if (written.has_base) {
        written.base_size = (size_t)wire_get_up_to(&in, IMAGE_SIZE_MAX);
        written.base = wire_get_span(&in);
    }
    return written;
}

Written written_get(GHashTable *facts, const char *path)
{
    g_autofree char *key = g_strconcat(FACT_WRITTEN, path, NULL);
    GBytes *value = g_hash_table_lookup(facts, key);
    return value ? written_decode(value) : (Written){0};
}

void written_set(Engine *engine, const char *path, Written written)
{
    g_autofree char *key = g_strconcat(FACT_WRITTEN, path, NULL);
    g_autoptr(GByteArray) value = g_byte_array_new();
    if (written.kind) {
        wire_put(value, written.kind);
        wire_put(value, written.signature);
        wire_put(value, written.version);
    }
    if (written.kind && written.has_base) {
        wire_put(value, written.base_size);
        wire_put_span(value, written.base);
    }
    engine_set_fact(engine, key, span_of(value));
}

void written_set_counts(Mirror *mirror, const char *path, Span image, uint64_t version,
                        uint64_t signature)
{
    if (!mirror->compressor)
        mirror->compressor = compressor_new();
    g_autoptr(GBytes) base = compressor_run(mirror->compressor, image);
    written_set(
        mirror->engine, path,
        (Written){WRITTEN_COUNTS, signature, version, true, image.size, span_of_bytes(base)});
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

GPtrArray *written_paths(const Engine *engine, WrittenFilter *wanted, const void *context)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter facts;
    g_hash_table_iter_init(&facts, engine_state(engine)->facts);
    for (void *key, *value; g_hash_table_iter_next(&facts, &key, &value);) {
        const char *path =
            g_str_has_prefix(key, FACT_WRITTEN) ? (char *)key + strlen(FACT_WRITTEN) : NULL;
        if (path && (!wanted || wanted(path, written_decode(value).kind, context)))
            g_ptr_array_add(paths, g_strdup(path));
    }
    g_ptr_array_sort(paths, by_text);
    return paths;
}

bool written_is_not_among(const char *path, WrittenKind kind, const void *paths)
{
    (void)kind;
    return !g_hash_table_contains((GHashTable *)paths, path);
}

static bool may_hold_counts(const char *path, WrittenKind kind, const void *context)
{
    (void)context;
    return name_is_updated_in_place(path) && kind != WRITTEN_UNKNOWN && kind != WRITTEN_FILE;
}

GPtrArray *mirror_counts_paths(const Engine *engine)
{
    return written_paths(engine, may_hold_counts, NULL);
}

bool mirror_knows_counts(GHashTable *facts, const char *path)
{
    return written_get(facts, path).kind == WRITTEN_COUNTS;
}

void mirror_mark_written(Engine *engine, const Node *node)
{
    if (object_has_unwritten(node->object))
        engine_apply(engine, (Change){.op = OP_MARK_WRITTEN, .node = node->id});
}

static void mark_writing(Mirror *mirror)
{
    if (mirror->writing_mark != MARK_NONE)
        return;
    g_autoptr(GByteArray) mark = g_byte_array_new();
    wire_put(mark, (uint64_t)now());
    wire_put(mark, WRITES_INVALIDATE_FIRST);
    engine_set_fact(mirror->engine, FACT_WRITING, span_of(mark));
    mirror->writing_mark = MARK_JOURNALED;
}

int mirror_begin_writing(Mirror *mirror)
{
    mark_writing(mirror);
    if (mirror->writing_mark != MARK_DURABLE)
        TRY(engine_save(mirror->engine));
    mirror->writing_mark = MARK_DURABLE;
    return 0;
}

void mirror_end_writing(Mirror *mirror)
{
    engine_set_fact_number(mirror->engine, FACT_WRITING, 0);
    mirror->writing_mark = MARK_NONE;
}

void mirror_note_empty_file(Mirror *mirror, const char *path)
{
    // Without the mark, a name that a power loss kept from the disk would pass for a reset.
    mark_writing(mirror);
    if (written_get(engine_state(mirror->engine)->facts, path).kind != WRITTEN_COUNTS)
        written_set_counts(mirror, path, span_of_text(""), fingerprint_of(span_of_text("")), 0);
}

// Reading and writing wait, and no other may start meanwhile.
static void take_turn(Mirror *mirror)
{
    while (mirror->is_busy)
        engine_await(mirror->engine);
    mirror->is_busy = true;
}

static int end_turn(Mirror *mirror, int status)
{
    mirror->is_busy = false;
    engine_wake_waiters(mirror->engine);
    return status;
}

static int read_and_write(Mirror *mirror, MirrorScope scope, bool write)
{
    take_turn(mirror);
    int status = mirror_read_directory(mirror, scope);
    if (status == 0 && write) {
        notes_scan(mirror->engine);
        status = mirror_write_directory(mirror, scope);
    }
    return end_turn(mirror, status);
}

int mirror_look_at_file(Mirror *mirror, const char *path)
{
    take_turn(mirror);
    return end_turn(mirror, mirror_read_one(mirror, path));
}

int mirror_write_file(Mirror *mirror, const char *path)
{
    take_turn(mirror);
    return end_turn(mirror, mirror_write_one(mirror, path));
}

int mirror_write_notes(Mirror *mirror)
{
    take_turn(mirror);
    notes_scan(mirror->engine);
    return end_turn(mirror, mirror_write_all_notes(mirror));
}

int mirror_take_in(Mirror *mirror, MirrorScope scope)
{
    return read_and_write(mirror, scope, false);
}

int mirror_sync(Mirror *mirror, MirrorScope scope)
{
    return read_and_write(mirror, scope, true);
}

bool mirror_is_behind(const Engine *engine)
{
    const State *state = engine_state(engine);
    return state->progress.last_change > state_fact_number(state, FACT_WRITTEN_AT) ||
           state_fact_number(state, FACT_WRITING);
}

int mirror_catch_up(Mirror *mirror)
{
    return mirror_is_behind(mirror->engine) ? mirror_sync(mirror, MIRROR_COUNTS) : 0;
}
