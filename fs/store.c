#include "fs/store_private.h"

#include "fs/log.h"

#include <inttypes.h>
#include <zlib.h>

#define DATABASE_NAME "store.db"
#define APPLICATION_ID 1734567009 // "gcda"

// docs/store-format.md describes it.
static const char schema[] =
    "PRAGMA auto_vacuum = INCREMENTAL;"
    "PRAGMA journal_mode = WAL;"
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
    "PRAGMA application_id = " G_STRINGIFY(APPLICATION_ID) ";"
                                                           "PRAGMA user_version = " G_STRINGIFY(
                                                               STORE_FORMAT) ";"
                                                                             "COMMIT;";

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
    if (format == 0 && access == STORE_WRITE)
        sql_script(sql, schema);
    else if (application != APPLICATION_ID)
        return fail(EINVAL, "%s/" STORE_NAME "/" DATABASE_NAME " is not a gcdafs store",
                    store->home->path);
    sql_script(sql,
               "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF;"
               "PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 4194304;"
               "PRAGMA cache_size = -1024;");
    return store_result(store, "open");
}

int store_open(const Home *home, StoreAccess access, Store **store)
{
    g_autoptr(Store) opened = g_new0(Store, 1);
    opened->home = home;
    sql_open(&opened->sql, home->store, DATABASE_NAME, access == STORE_WRITE);
    TRY(check_format(opened, access));
    *store = g_steal_pointer(&opened);
    return 0;
}

bool store_exists(const Home *home)
{
    g_autoptr(Store) store = g_new0(Store, 1);
    return sql_open(&store->sql, home->store, DATABASE_NAME, false) == 0 &&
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

uint64_t record_checksum(Span compressed)
{
    return crc32_z(0, compressed.data, compressed.size);
}
