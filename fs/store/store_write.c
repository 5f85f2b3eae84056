#include "fs/store/store_private.h"

#include "fs/store/disk_space.h"

#define EVENTS_KEPT "20000"

// Of the versions: those that no snapshot holds.
#define UNHELD "NOT EXISTS (SELECT 1 FROM snapshot WHERE generation >= born AND generation < died)"

static void write_references(Sql *sql, const Row *row, uint64_t version, Compressor *compressor)
{
    for (guint i = 0; i < row->references->len; i++) {
        const Reference *reference = &g_array_index(row->references, Reference, i);
        const Span digest = {reference->digest.bytes, sizeof(Digest)};
        sql_run(sql, "INSERT OR IGNORE INTO reference VALUES (?, ?)", "is", version, digest);
        const UnsavedBlob *blob = &reference->blob;
        if (!blob->bytes)
            continue;
        // A blob is written even if the store has it, since that mends a damaged copy.
        const Span held = span_of_bytes(blob->bytes);
        g_autoptr(GByteArray) packed =
            g_bytes_unref_to_array(blob->plain_size ? g_bytes_new(held.data, held.size)
                                                    : compressor_run(compressor, held));
        const uint32_t checksum = blob_checksum(&reference->digest, span_of(packed));
        wire_put_raw(packed, &checksum, sizeof checksum);
        sql_run(sql,
                "INSERT INTO blob VALUES (?, ?, ?) ON CONFLICT DO UPDATE"
                " SET size = excluded.size, data = excluded.data WHERE data != excluded.data",
                "sis", digest, (uint64_t)(blob->plain_size ? blob->plain_size : held.size),
                span_of(packed));
    }
}

static bool has_reference(const Row *row, Span digest)
{
    for (guint i = 0; digest.size == sizeof(Digest) && i < row->references->len; i++)
        if (digest_equal(&g_array_index(row->references, Reference, i).digest, digest.data))
            return true;
    return false;
}

static bool keeps_references(Sql *sql, const Row *row, uint64_t version)
{
    for (guint i = 0; i < row->references->len; i++)
        if (g_array_index(row->references, Reference, i).blob.bytes)
            return false;
    g_auto(Query) query =
        sql_query(sql, "SELECT digest FROM reference WHERE version = ?", "i", version);
    guint count = 0;
    for (; query_next(&query); count++)
        if (!has_reference(row, query_span(&query, 0)))
            return false;
    return count == row->references->len;
}

// Most checkpoints only add counts. A version that no snapshot holds can take those in place.
static bool update_in_place(Sql *sql, const Row *row, uint64_t last_snapshot, uint64_t checksum)
{
    if (!row->exists || row->kind != NODE_OBJECT)
        return false;
    const uint64_t version =
        sql_run(sql,
                "SELECT version FROM node WHERE died = " ALIVE
                " AND id = ? AND born > ? AND parent = ? AND kind = ? AND name = ?",
                "iiiit", row->id, last_snapshot, row->parent, (uint64_t)row->kind, row->name);
    if (!version || !keeps_references(sql, row, version))
        return false;
    sql_run(sql, "UPDATE record SET size = ?, checksum = ?, data = ? WHERE version = ?", "iisi",
            (uint64_t)row->plain_size, checksum, span_of_bytes(row->record), version);
    return sqlite3_changes(sql->db) == 1;
}

static void write_row(Sql *sql, const Row *row, uint64_t last_snapshot, Compressor *compressor)
{
    const NodeRow stored = {0, row->id, row->parent, row->kind, row->name};
    const uint64_t checksum =
        row->exists ? record_checksum(&stored, row->plain_size, span_of_bytes(row->record)) : 0;
    if (update_in_place(sql, row, last_snapshot, checksum))
        return;
    sql_run(sql, "UPDATE node SET died = ? WHERE died = " ALIVE " AND id = ?", "ii", row->frame,
            row->id);
    if (!row->exists)
        return;
    sql_run(sql, "INSERT INTO node VALUES (NULL, ?, ?, " ALIVE ", ?, ?, ?)", "iiiit", row->id,
            row->frame, row->parent, (uint64_t)row->kind, row->name);
    const uint64_t version = (uint64_t)sqlite3_last_insert_rowid(sql->db);
    sql_run(sql, "INSERT INTO record VALUES (?, ?, ?, ?)", "iiis", version,
            (uint64_t)row->plain_size, checksum, span_of_bytes(row->record));
    write_references(sql, row, version, compressor);
}

// In the order of the table, or each fact would cost a page of it.
static void write_facts(Sql *sql, const Batch *batch)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    GHashTableIter facts;
    g_hash_table_iter_init(&facts, batch->facts);
    for (void *key; g_hash_table_iter_next(&facts, &key, NULL);)
        g_ptr_array_add(keys, key);
    g_ptr_array_sort(keys, by_text);
    FOR_EACH (const char, key, keys) {
        const Span value = span_of_bytes(g_hash_table_lookup(batch->facts, key));
        if (value.size)
            sql_run(sql, "REPLACE INTO fact VALUES (?, ?)", "ts", key, value);
        else
            sql_run(sql, "DELETE FROM fact WHERE key = ?", "t", key);
    }
}

static int by_number(gconstpointer a, gconstpointer b)
{
    return COMPARE(GPOINTER_TO_UINT(a), GPOINTER_TO_UINT(b));
}

// A free number below the highest keeps a row, since version 0.1.0 takes a gap for damage.
static void write_labels(Sql *sql, const Batch *batch)
{
    g_autoptr(GList) numbers = g_list_sort(g_hash_table_get_keys(batch->labels), by_number);
    for (const GList *at = numbers; at && GPOINTER_TO_UINT(at->data) < batch->label_count;
         at = at->next)
        sql_run(sql, "REPLACE INTO label VALUES (?1, ifnull(?2, CAST(char(1) || ?1 AS BLOB)))",
                "it", (uint64_t)GPOINTER_TO_UINT(at->data),
                g_hash_table_lookup(batch->labels, at->data));
    if (numbers)
        sql_run(sql, "DELETE FROM label WHERE id >= ?", "i", (uint64_t)batch->label_count);
}

static void write_events(Sql *sql, const Batch *batch)
{
    FOR_EACH (const Event, event, batch->events)
        sql_run(
            sql,
            "INSERT INTO event VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
            " SET objects = objects + excluded.objects, rejected = rejected + excluded.rejected",
            "iiiitttii", (uint64_t)event->kind, event->key, event->time, (int64_t)event->pid,
            event->command, event->label, event->detail, event->objects, event->rejected);
    sql_run(sql, "DELETE FROM event WHERE id <= (SELECT max(id) FROM event) - " EVENTS_KEPT, "");
}

static void write_snapshot(Sql *sql, const Batch *batch)
{
    // Versions are numbered in order of birth, so the new ones are the last.
    const uint64_t added =
        sql_run(sql,
                "WITH old (version) AS (SELECT ifnull((SELECT version FROM node WHERE born <="
                "  (SELECT max(generation) FROM snapshot) ORDER BY version DESC LIMIT 1), 0))"
                " SELECT (SELECT total(length(data)) FROM record WHERE version > old.version) +"
                "  (SELECT total(length(data)) FROM blob WHERE digest IN"
                "   (SELECT digest FROM reference AS r WHERE version > old.version AND NOT EXISTS"
                "    (SELECT 1 FROM reference WHERE digest = r.digest AND version <= old.version)))"
                " FROM old",
                "");
    const Snapshot *snapshot = batch->snapshot;
    sql_run(sql, "INSERT INTO snapshot VALUES (?, ?, ?, ?, ?, ?, ?)", "ititiis",
            snapshot->generation, snapshot->name, snapshot->time, snapshot->reason,
            (uint64_t)snapshot->automatic, added, span_of_bytes(batch->settings));
}

// Deletes the versions that died after `after`, up to `until`, and that no snapshot holds. It comes
// after the new rows, so that a blob which only changes hands stays.
static void collect(Sql *sql, uint64_t after, uint64_t until)
{
    sql_run(sql, "DELETE FROM node WHERE died > ? AND died <= ? AND " UNHELD, "ii", after, until);
}

static void drop_snapshots(Sql *sql, const Batch *batch)
{
    for (guint i = 0; i < batch->dropped->len; i++) {
        const uint64_t generation = g_array_index(batch->dropped, uint64_t, i);
        sql_run(sql, "DELETE FROM snapshot WHERE generation = ?", "i", generation);
        const uint64_t next = sql_run(
            sql, "SELECT min(generation) FROM snapshot WHERE generation > ?", "i", generation);
        collect(sql, generation, next ? next : batch->frame);
    }
    if (batch->dropped->len)
        sql_script(sql, "PRAGMA incremental_vacuum");
}

// Rows reach the indexes by digest in random order, so a small cache would spill for each of them.
static void size_cache(Sql *sql, guint rows)
{
    g_autofree char *script = g_strdup_printf("PRAGMA cache_size = -%u", CACHE_KIB + rows / 4);
    sql_script(sql, script);
}

int store_write(Store *store, const Batch *batch, Compressor *compressor)
{
    Sql *sql = &store->sql;
    const bool is_large = batch->rows->len > CACHE_KIB;
    if (is_large)
        size_cache(sql, batch->rows->len);
    sql_script(sql, "BEGIN IMMEDIATE");
    // All that is valid in format 1 is valid in this one, so the number is the whole migration.
    if (sql_run(sql, "PRAGMA user_version", "") < STORE_FORMAT)
        sql_script(sql, "PRAGMA user_version = " G_STRINGIFY(STORE_FORMAT));
    const uint64_t last_snapshot = sql_run(sql, "SELECT max(generation) FROM snapshot", "");
    FOR_EACH (const Row, row, batch->rows)
        write_row(sql, row, last_snapshot, compressor);
    collect(sql, batch->frame - 1, batch->frame);
    drop_snapshots(sql, batch);
    if (batch->snapshot)
        write_snapshot(sql, batch);
    write_facts(sql, batch);
    write_labels(sql, batch);
    write_events(sql, batch);
    sql_claim_room(sql);
    sql_script(sql, "COMMIT");

    const int result = store_result(store, "write");
    if (result < 0)
        sql_script(sql, "ROLLBACK");
    else if (batch->dropped->len) // only this gives the space back to the disk
        sqlite3_wal_checkpoint(sql->db, NULL);
    if (is_large)
        size_cache(sql, 0);
    sql_take_error(sql, NULL);
    return result;
}

typedef bool CleanupStep(Sql *sql, uint64_t size);

static bool delete_some(Sql *sql, uint64_t size)
{
    sql_run(sql,
            "DELETE FROM node WHERE version IN (SELECT version FROM node WHERE died < " ALIVE
            " AND " UNHELD " LIMIT ?)",
            "i", size);
    return (uint64_t)sqlite3_changes(sql->db) == size;
}

static bool shrink_some(Sql *sql, uint64_t size)
{
    g_autofree char *script =
        g_strdup_printf("PRAGMA incremental_vacuum(%" G_GUINT64_FORMAT ")", size);
    sql_script(sql, script);
    return sql_run(sql, "PRAGMA freelist_count", "") > 0;
}

// Each step is a transaction, as large as the room allows, and returns whether there is more to do.
static void repeat(Sql *sql, CleanupStep *step)
{
    for (uint64_t size = 64; size > 0;) {
        sqlite3_wal_checkpoint(sql->db, NULL);
        const bool more = step(sql, size);
        const int error = sql_take_error(sql, NULL);
        if (error == 0 && !more)
            break;
        size = error ? size / 4 : size + size / 2 + 1;
    }
}

bool store_drop_early(Store *store, uint64_t generation)
{
    Sql *sql = &store->sql;
    const bool present =
        sql_run(sql, "SELECT 1 FROM snapshot WHERE generation = ?", "i", generation);
    if (sql_take_error(sql, NULL) < 0 || !present)
        return false;
    disk_space_release(store->home);
    sqlite3_wal_checkpoint(sql->db, NULL);
    sql_run(sql, "DELETE FROM snapshot WHERE generation = ?", "i", generation);
    const bool gone = sql_take_error(sql, NULL) == 0;
    if (gone) {
        repeat(sql, delete_some);
        repeat(sql, shrink_some);
    }
    sqlite3_wal_checkpoint_v2(sql->db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    disk_space_hold_back(store->home);
    return gone;
}
