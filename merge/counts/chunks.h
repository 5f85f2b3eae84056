// The counters of one or more dumps that are not zero, for a reader that knows their layout. The
// preload library writes this form, and the journal keeps it as it is.
//
// A dump is a series of chunks, and then a zero byte. A chunk has three numbers: how many records
// lie between the last chunk's and its own, plus one; its first counter in that record; and its
// number of counters times four, plus the logarithm of their width in bytes. The counters follow,
// low byte first. A record of value lists is one chunk of full width, laid out as in a file.
#pragma once

#include "merge/base/wire.h"
#include "merge/counts/tally.h"

// Steps over one dump, and gives its bytes. `in` fails if they do not fit the layout.
Span chunks_of_one_dump(const Layout *layout, Wire *in);

// Adds all the dumps, and their arcs to the totals. False, with part of them added, if they do not
// fit the tally's layout.
bool tally_add_chunks(Tally *tally, Span chunks);
