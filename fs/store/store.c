#include "fs/store/store_private.h"

#include "fs/base/log.h"
#include "fs/store/disk_space.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>

#define DATABASE_NAME "store.db"
#define NEW_DATABASE_NAME "store.new"
#define APPLICATION_ID 1734567009 // "gcda"

// docs/store-format.md describes it.
static const char schema[] =
    "PRAGMA auto_vacuum = INCREMENTAL;"
    "BEGIN;"
    "CREATE TABLE node (version INTEGER PRIMARY KEY, id INTEGER NOT NULL, born INTEGER NOT NULL,"
    "  died INTEGER NOT NULL, parent INTEGER NOT NULL, kind INTEGER NOT NULL, name TEXT NOT NULL);"
    "CREATE INDEX node_by_death ON node (died, id);"
    "CREATE TABLE record (version INTEGER PRIMARY KEY REFERENCES node ON DELETE CASCADE,"
    "  size INTEGER NOT NULL, checksum INTEGER NOT NULL, data BLOB NOT NULL);"
    "CREATE TABLE blob (digest BLOB PRIMARY KEY, size INTEGER NOT NULL, data BLOB NOT NULL);"
    "CREATE TABLE reference (version INTEGER REFERENCES node ON DELETE CASCADE, digest BLOB,"
    "  PRIMARY KEY (version, digest)) WITHOUT ROWID;"
    "CREATE INDEX reference_by_digest ON reference (digest);"
    "CREATE TRIGGER release_blob AFTER DELETE ON reference"
    "  WHEN NOT EXISTS (SELECT 1 FROM reference WHERE digest = old.digest)"
    "  BEGIN DELETE FROM blob WHERE digest = old.digest; END;"
    "CREATE TABLE snapshot (generation INTEGER PRIMARY KEY, name TEXT NOT NULL,"
    "  time INTEGER NOT NULL, reason TEXT NOT NULL, automatic INTEGER NOT NULL,"
    "  added INTEGER NOT NULL, settings BLOB NOT NULL);"
    "CREATE TABLE label (id INTEGER PRIMARY KEY, name TEXT NOT NULL);"
    "CREATE TABLE fact (key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;"
    "CREATE TABLE event (id INTEGER PRIMARY KEY, kind INTEGER NOT NULL, key INTEGER NOT NULL,"
    "  time INTEGER NOT NULL, pid INTEGER NOT NULL, command TEXT, label TEXT, detail TEXT,"
    "  objects INTEGER NOT NULL, rejected INTEGER NOT NULL, UNIQUE (kind, key));"
    "PRAGMA application_id = " G_STRINGIFY(
        APPLICATION_ID) ";"
                        "PRAGMA user_version = " G_STRINGIFY(
                            STORE_FORMAT) ";"
                                          "COMMIT; PRAGMA journal_mode = WAL";

int store_result(Store *store, const char *verb)
{
    if (!store->sql.error)
        return 0;
    g_autofree char *doing = g_strdup_printf("cannot %s the store of %s", verb, store->home->path);
    return sql_take_error(&store->sql, doing);
}

static int check_format(Store *store, StoreAccess access)
{
    Sql *sql = &store->sql;
    const uint64_t format = sql_run(sql, "PRAGMA user_version", "");
    const uint64_t application = sql_run(sql, "PRAGMA application_id", "");
    TRY(store_result(store, "open"));
    if (format > STORE_FORMAT)
        return fail(ENOTSUP,
                    "the store of %s has format %" PRIu64 ", and this gcdafs knows up to %d; "
                    "use a newer gcdafs",
                    store->home->path, format, STORE_FORMAT);
    if (format == 0 && access == STORE_WRITE) {
        sql_script(sql, schema);
    } else if (application != APPLICATION_ID) {
        return fail(EINVAL, "%s/" STORE_NAME "/" DATABASE_NAME " is not a gcdafs store",
                    store->home->path);
    }
    sql_script(sql,
               "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF;"
               "PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 4194304;"
               "PRAGMA cache_size = -" G_STRINGIFY(CACHE_KIB));
    // SQLite quietly settles for reading a file that it could not open to write.
    if (access == STORE_WRITE && sqlite3_db_readonly(sql->db, "main"))
        sql_fail(sql, -EROFS);
    if (access == STORE_WRITE) // the same, for its log
        sql_script(sql, "BEGIN IMMEDIATE; ROLLBACK");
    return store_result(store, "open");
}

static SqlMode mode_for(const Home *home, StoreAccess access)
{
    if (access != STORE_INSPECT)
        return access == STORE_WRITE ? SQL_CREATE : SQL_EXISTING;
    const bool has_log = faccessat(home->store, DATABASE_NAME "-wal", F_OK, 0) == 0;
    return home->lock >= 0 && !has_log ? SQL_UNCHANGING : SQL_READ_ONLY;
}

// SQLite would sync ten times to make it in place. If this fails, it does, and tells what is wrong.
static void make_database(const Home *home)
{
    fsync(home->directory); // SQLite syncs only the store's own
    unlinkat(home->store, NEW_DATABASE_NAME, 0);
    Sql sql;
    sql_open(&sql, home->store, NEW_DATABASE_NAME, SQL_CREATE);
    sql_script(&sql, "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF");
    sql_script(&sql, schema);
    const bool is_made = !sql.error;
    sql_close(&sql);
    auto_fd fd = is_made ? openat(home->store, NEW_DATABASE_NAME, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0 || fdatasync(fd) < 0 ||
        renameat(home->store, NEW_DATABASE_NAME, home->store, DATABASE_NAME) < 0)
        unlinkat(home->store, NEW_DATABASE_NAME, 0);
}

static bool lacks(const Home *home, const char *name)
{
    return faccessat(home->store, name, F_OK, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT;
}

// The first read makes the index of the write-ahead log, and so needs room.
static int connect_to(Store *store, StoreAccess access)
{
    sql_open(&store->sql, store->home->store, DATABASE_NAME, mode_for(store->home, access));
    sql_run(&store->sql, "PRAGMA user_version", "");
    return store->sql.error;
}

int store_open(const Home *home, StoreAccess access, Store **store)
{
    g_autoptr(Store) opened = g_new0(Store, 1);
    opened->home = home;
    if (access == STORE_WRITE && lacks(home, DATABASE_NAME) && lacks(home, DATABASE_NAME "-wal"))
        make_database(home);
    if (connect_to(opened, access) == -ENOSPC && access != STORE_INSPECT &&
        disk_space_release(home)) {
        sql_close(&opened->sql);
        connect_to(opened, access);
    }
    TRY(check_format(opened, access));
    *store = g_steal_pointer(&opened);
    return 0;
}

bool store_exists(const Home *home)
{
    g_autoptr(Store) store = g_new0(Store, 1);
    return sql_open(&store->sql, home->store, DATABASE_NAME, SQL_EXISTING) == 0 &&
           (sql_run(&store->sql, "PRAGMA user_version", "") != 0 || store->sql.error);
}

void store_close(Store *store)
{
    sql_close(&store->sql);
    g_free(store);
}

int store_hold(Store *store)
{
    sql_script(&store->sql, "BEGIN; SELECT 1 FROM fact LIMIT 1");
    return store_result(store, "read");
}

uint64_t record_checksum(const NodeRow *row, uint64_t size, Span compressed)
{
    const uint64_t numbers[] = {GUINT64_TO_LE(row->id), GUINT64_TO_LE(row->parent),
                                GUINT64_TO_LE(row->kind), GUINT64_TO_LE(size)};
    const uint32_t head = libdeflate_crc32(libdeflate_crc32(0, numbers, sizeof numbers), row->name,
                                           strlen(row->name));
    return libdeflate_crc32(head, compressed.data, compressed.size);
}

uint32_t blob_checksum(const Digest *digest, Span compressed)
{
    const uint32_t head = libdeflate_crc32(0, digest->bytes, sizeof digest->bytes);
    return GUINT32_TO_LE(libdeflate_crc32(head, compressed.data, compressed.size));
}
