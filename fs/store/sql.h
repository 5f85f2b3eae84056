// SQLite with a sticky error: after the first failure, statements do nothing and give no rows, so a
// caller runs a whole sequence and checks once.
#pragma once

#include "merge/base/base.h"

#include <sqlite3.h>

typedef struct {
    sqlite3 *db;
    GHashTable *statements; // by the address of their text
    int error;              // 0 or -errno
    char *message;
} Sql;

typedef enum {
    SQL_CREATE,
    SQL_EXISTING,
    SQL_READ_ONLY,
    SQL_UNCHANGING, // nobody writes it and it has no write-ahead log, so not even that is made
} SqlMode;

// Opens a file in the directory that the descriptor names, even one hidden under a mount. Close it
// afterwards, whatever the result.
int sql_open(Sql *sql, int directory, const char *name, SqlMode mode);
void sql_close(Sql *sql);

void sql_script(Sql *sql, const char *script);

// Before a commit: grows the file to what the transaction needs. Otherwise a full disk would fail
// only the copying back from the write-ahead log, which could then never be emptied.
void sql_claim_room(Sql *sql);

// Makes this the pending error, unless there is one.
void sql_fail(Sql *sql, int error);

typedef struct {
    Sql *sql;
    sqlite3_stmt *statement;
} Query;

// `text` is a literal. `types` has a letter for each parameter: i for int64_t or uint64_t, t for a
// string or NULL, s for a Span. They must outlive the query.
Query sql_query(Sql *sql, const char *text, const char *types, ...);
bool query_next(Query *query);
void query_end(Query *query);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Query, query_end)

// Runs a statement to its end. Gives the first column of its first row, or 0.
uint64_t sql_run(Sql *sql, const char *text, const char *types, ...);

// Columns of the current row. Spans and strings last until the next.
uint64_t query_number(const Query *query, int column);
Span query_span(const Query *query, int column);
const char *query_text(const Query *query, int column);

// Clears the error and returns it, having said it after `doing` unless that is NULL.
int sql_take_error(Sql *sql, const char *doing);
