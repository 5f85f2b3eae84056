// Prints for people the lists that a command has built as JSON, so that both say the same.
#pragma once

#include "tools/cli/output.h"

// An empty line, the title and a table with a row for each item; nothing if there is none. If
// `total` is more than that, it says how many are left out.
//
// `columns` is "HEADING=key", tab after tab, with headings as for table_new. Reals are seconds
// if their key starts so. Others are shares and print as percentages, "share" with a bar on a
// terminal. The key "place" stands for "source" and "line", or else "file", or else "object". That,
// "object" and "first" are printed as paths, even where the compiler has flattened them. A column
// that is null throughout is left out.
void report_list(const char *title, const json_t *rows, uint64_t total, const char *columns);

// A new list of at most `top`.
json_t *report_first_rows(const json_t *rows, uint64_t top);

ShortText percent_text(double share); // "12.5%"; "100.0%" and "0.0%" only if exactly so

// The strings of an array with commas between them. The caller frees it.
char *report_join(const json_t *texts);
