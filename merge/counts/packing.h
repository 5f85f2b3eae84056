// Counts as few bytes, for a reader that knows their layout. Both forms start with the totals and
// leave out the records that are all zero.
#pragma once

#include "merge/base/wire.h"
#include "merge/counts/tally.h"

Totals packed_totals(Span packed);

// The form in which tallies rest, in memory and in the store. It names records by their part, so it
// stays valid when placeholders are filled in.
void tally_pack(const Tally *tally, GByteArray *out);

// As tally_add. Returns false, with part of it added, if `packed` does not fit the tally's layout.
bool tally_add_packed(Tally *tally, Span packed, uint64_t weight);

// The form of one dump in the journal, for exactly its layout. It copies the payloads without
// reading their lists, and shortens runs of zeros. It replaces the content of `out`.
void counts_pack(const Counts *counts, GByteArray *out);

// Fills in all but the stamp. Returns false if `packed` does not fit the layout.
bool counts_unpack(Counts *counts, const Layout *layout, Span packed);
