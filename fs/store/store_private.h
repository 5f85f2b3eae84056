// Shared by the files that make up the store.
#pragma once

#include "fs/store/sql.h"
#include "fs/store/store.h"

#define CACHE_KIB 1024

#define ALIVE "9223372036854775807" // `died` of a version in the live tree

struct Store {
    Sql sql;
    const Home *home;
};

// Says and returns the pending error, if any. `verb` is "read" or "write".
int store_result(Store *store, const char *verb);

// Which node a record is of, and where that node lies.
typedef struct {
    uint64_t version, id, parent, kind;
    const char *name;
} NodeRow;

#define NODE_ROW_COLUMNS "version, id, parent, kind, name"
enum { NODE_ROW_WIDTH = 5 };
NodeRow node_row_of(const Query *query);

// It covers the row too, so that damage there cannot show a record under another name.
uint64_t record_checksum(const NodeRow *row, uint64_t size, Span compressed);

// They give NULL if it is damaged or missing, or if there is a pending error.
GBytes *store_find_blob(Store *store, const Digest *digest);
GBytes *store_read_record(Store *store, const NodeRow *row);

// Follows a blob's zlib stream, little-endian. It is many times as fast to check as the digest.
uint32_t blob_checksum(const Digest *digest, Span compressed);
