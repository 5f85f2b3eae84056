// The compact form in which tallies rest, in memory and in the store. Records that are all zero
// take no room. It names records by function, so it stays valid when placeholders are filled in.
#pragma once

#include "merge/counts/tally.h"

void tally_pack(const Tally *tally, GByteArray *out);

// As tally_add. Returns false, with part of it added, if `packed` does not fit the tally's layout.
bool tally_add_packed(Tally *tally, Span packed, uint64_t weight);

Totals packed_totals(Span packed);
