// Shared by the files that make up the store.
#pragma once

#include "fs/sql.h"
#include "fs/store.h"

#define ALIVE "9223372036854775807" // `died` of a version in the live tree

struct Store {
    Sql sql;
    const Home *home;
};

// Says and returns the pending error, if any. `verb` is "read" or "write".
int store_result(Store *store, const char *verb);

uint64_t record_checksum(Span compressed);

// The record of one version of a node, or NULL if it is damaged.
GBytes *store_read_record(Store *store, uint64_t version);
