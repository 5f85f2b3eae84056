#include "fs/store/sql.h"

#include "fs/base/log.h"

#include <errno.h>
#include <pthread.h>

#define VFS_NAME "gcdafs"

enum { BUSY_TIMEOUT_MS = 30000 };

// The default would resolve /proc/self/fd/N to the directory's name, which the mount has taken.
static int keep_path(sqlite3_vfs *vfs, const char *path, int size, char *out)
{
    (void)vfs;
    g_strlcpy(out, path, (gsize)size);
    return SQLITE_OK;
}

static void set_up_sqlite(void)
{
    static sqlite3_vfs vfs;
    // With statistics, each allocation takes a lock.
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    vfs = *sqlite3_vfs_find("unix");
    vfs.zName = VFS_NAME;
    vfs.xFullPathname = keep_path;
    sqlite3_vfs_register(&vfs, 0);
}

void sql_fail(Sql *sql, int error)
{
    if (sql->error)
        return;
    sql->error = error;
    sql->message = g_strdup(strerror(-error));
}

static bool check(Sql *sql, int result)
{
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE || sql->error)
        return !sql->error;
    const int cause = sqlite3_system_errno(sql->db);
    const bool full =
        result == SQLITE_FULL || ((result == SQLITE_IOERR || result == SQLITE_CANTOPEN) &&
                                  (cause == ENOSPC || cause == EDQUOT));
    sql->error = full ? -ENOSPC : result == SQLITE_NOMEM ? -ENOMEM : -EIO;
    sql->message = g_strdup(full ? strerror(ENOSPC) : sqlite3_errmsg(sql->db));
    return false;
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

int sql_open(Sql *sql, int directory, const char *name, SqlMode mode)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up_sqlite);
    *sql = (Sql){.statements = g_hash_table_new_full(NULL, NULL, NULL, finalize)};
    static const char *const options[] = {[SQL_CREATE] = "mode=rwc",
                                          [SQL_EXISTING] = "mode=rw",
                                          [SQL_READ_ONLY] = "mode=ro",
                                          [SQL_UNCHANGING] = "mode=ro&immutable=1"};
    g_autofree char *escaped = g_uri_escape_string(name, "/", FALSE);
    g_autofree char *path =
        g_strdup_printf("file:/proc/self/fd/%d/%s?%s", directory, escaped, options[mode]);
    const int flags =
        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    if (check(sql, sqlite3_open_v2(path, &sql->db, flags, VFS_NAME)))
        sqlite3_busy_timeout(sql->db, BUSY_TIMEOUT_MS);
    return sql->error;
}

void sql_close(Sql *sql)
{
    g_hash_table_unref(sql->statements);
    sqlite3_close(sql->db);
    g_free(sql->message);
}

void sql_script(Sql *sql, const char *script)
{
    if (!sql->error)
        check(sql, sqlite3_exec(sql->db, script, NULL, NULL, NULL));
}

void sql_claim_room(Sql *sql)
{
    int page = (int)sql_run(sql, "PRAGMA page_size", "");
    sqlite3_int64 size = (sqlite3_int64)sql_run(sql, "PRAGMA page_count", "") * page;
    if (sql->error)
        return;
    // SQLite ignores a size hint unless a chunk size is set.
    sqlite3_file_control(sql->db, NULL, SQLITE_FCNTL_CHUNK_SIZE, &page);
    if (sqlite3_file_control(sql->db, NULL, SQLITE_FCNTL_SIZE_HINT, &size) != SQLITE_OK)
        sql_fail(sql, errno == ENOSPC || errno == EDQUOT ? -ENOSPC : -EIO);
}

static int bind(sqlite3_stmt *statement, int index, char type, va_list *values)
{
    if (type == 'i')
        return sqlite3_bind_int64(statement, index, va_arg(*values, int64_t));
    if (type == 't')
        return sqlite3_bind_text(statement, index, va_arg(*values, const char *), -1,
                                 SQLITE_STATIC);
    const Span span = va_arg(*values, Span);
    return sqlite3_bind_blob64(statement, index, span.size ? span.data : (const void *)"",
                               span.size, SQLITE_STATIC);
}

static Query start(Sql *sql, const char *text, const char *types, va_list *values)
{
    Query query = {sql, g_hash_table_lookup(sql->statements, text)};
    if (!query.statement && !sql->error &&
        check(sql, sqlite3_prepare_v2(sql->db, text, -1, &query.statement, NULL)))
        g_hash_table_insert(sql->statements, (char *)text, query.statement);
    for (int i = 0; types[i] && !sql->error; i++)
        check(sql, bind(query.statement, i + 1, types[i], values));
    return query;
}

Query sql_query(Sql *sql, const char *text, const char *types, ...)
{
    va_list values;
    va_start(values, types);
    const Query query = start(sql, text, types, &values);
    va_end(values);
    return query;
}

bool query_next(Query *query)
{
    if (query->sql->error)
        return false;
    const int result = sqlite3_step(query->statement);
    return check(query->sql, result) && result == SQLITE_ROW;
}

void query_end(Query *query)
{
    sqlite3_reset(query->statement);
}

uint64_t sql_run(Sql *sql, const char *text, const char *types, ...)
{
    va_list values;
    va_start(values, types);
    g_auto(Query) query = start(sql, text, types, &values);
    va_end(values);
    if (!query_next(&query))
        return 0;
    const uint64_t first = query_number(&query, 0);
    while (query_next(&query))
        continue;
    return first;
}

uint64_t query_number(const Query *query, int column)
{
    return (uint64_t)sqlite3_column_int64(query->statement, column);
}

Span query_span(const Query *query, int column)
{
    const uint8_t *data = sqlite3_column_blob(query->statement, column);
    return (Span){data, (size_t)sqlite3_column_bytes(query->statement, column)};
}

const char *query_text(const Query *query, int column)
{
    return (const char *)sqlite3_column_text(query->statement, column);
}

int sql_take_error(Sql *sql, const char *doing)
{
    const int error = sql->error;
    if (error && doing)
        say("%s: %s", doing, sql->message);
    sql->error = 0;
    g_clear_pointer(&sql->message, g_free);
    return error;
}
