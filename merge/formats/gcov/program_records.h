// The records in which a file of GCC 8 or older holds its program summaries.
#pragma once

#include "merge/counts/tally.h"
#include "merge/formats/gcov/dialects.h"

// The length of such a record without its histogram.
enum { PROGRAM_WORDS = 9 };

// Reads those that start at `*at` into the totals and the first payload, and moves past them.
ParseError program_records_parse(Counts *counts, Span image, size_t *at);

// At least one record, as uint32_t words.
GArray *program_records_write(const Tally *tally);
