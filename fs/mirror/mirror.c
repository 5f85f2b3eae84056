#include "fs/mirror/mirror_private.h"

#include "fs/notes/notes_scan.h"

#define LOCK_PATIENCE (10 * NS_PER_SECOND)

Written written_get(GHashTable *facts, const char *path)
{
    g_autofree char *key = g_strconcat(FACT_WRITTEN, path, NULL);
    GBytes *value = g_hash_table_lookup(facts, key);
    if (!value)
        return (Written){0};
    Wire in = wire_open(span_of_bytes(value));
    Written written = {.kind = (WrittenKind)wire_get_up_to(&in, WRITTEN_UNREADABLE)};
    written.signature = wire_get(&in);
    written.version = wire_get(&in);
    return written;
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
    engine_set_fact(engine, key, span_of(value));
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

GPtrArray *written_paths(const Engine *engine)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter facts;
    g_hash_table_iter_init(&facts, engine->state.facts);
    for (void *key; g_hash_table_iter_next(&facts, &key, NULL);)
        if (g_str_has_prefix(key, FACT_WRITTEN))
            g_ptr_array_add(paths, g_strdup((const char *)key + strlen(FACT_WRITTEN)));
    g_ptr_array_sort(paths, by_text);
    return paths;
}

int mirror_open_locked(int parent, const char *name, int flags)
{
    auto_fd fd = openat(parent, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
    if (fd < 0)
        return -errno;
    // Not F_SETLKW: a program that is stopped in mid-dump must not stop us for good.
    struct flock lock = {.l_type = (flags & O_ACCMODE) == O_RDONLY ? F_RDLCK : F_WRLCK};
    for (const int64_t start = now(); fcntl(fd, F_OFD_SETLK, &lock) < 0 && errno == EAGAIN;) {
        if (now() - start > LOCK_PATIENCE)
            return -EBUSY;
        g_usleep(500);
    }
    return steal_fd(&fd);
}

void mirror_settle(Engine *engine, const Node *node)
{
    if (object_has_fresh(node->object))
        engine_apply(engine, (Change){.op = OP_SETTLE, .node = node->id});
}

static int mirror(Engine *engine, MirrorScope scope, bool write)
{
    while (engine->mirroring)
        engine_await(engine);
    engine->mirroring = true;
    int status = mirror_read_directory(engine, scope);
    if (status == 0 && write) {
        notes_scan(engine);
        status = mirror_write_directory(engine, scope);
    }
    engine->mirroring = false;
    pthread_cond_broadcast(&engine->progress);
    return status;
}

int mirror_take_in(Engine *engine, MirrorScope scope)
{
    return mirror(engine, scope, false);
}

int mirror_sync(Engine *engine, MirrorScope scope)
{
    return mirror(engine, scope, true);
}

uint64_t mirror_written_at(const Engine *engine)
{
    return state_fact_number(&engine->state, FACT_WRITTEN_AT);
}

int mirror_catch_up(Engine *engine)
{
    engine_enter(engine);
    const bool behind = engine->state.counters.last_change > mirror_written_at(engine) ||
                        state_fact_number(&engine->state, FACT_WRITING);
    return engine_leave(engine, behind ? mirror_sync(engine, MIRROR_COUNTS) : 0);
}
