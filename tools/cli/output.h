// What commands print: tables for people, JSON for programs. Users' text stays text in both.
#pragma once

#include "fs/base/json.h"
#include "tools/cli/command.h"

// One line on stdout, with control characters escaped.
void print_line(const char *format, ...) G_GNUC_PRINTF(1, 2);

void print_json(const json_t *json);

// Prints `json` under --json, and otherwise the line.
void print_answer(const Arguments *arguments, const json_t *json, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

// Whether stdout is a terminal, and NO_COLOR is not set.
bool output_has_colour(void);

ShortText size_text(uint64_t bytes); // "1.4 MB"

typedef struct Table Table;

// Headings are separated by tabs, and print in capitals; one that starts with '>' aligns its column
// to the right. If all are empty, there is no heading line.
Table *table_new(const char *headings);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

// Fills the next cell, row by row.
void table_cell(Table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);
void table_print(const Table *table);
