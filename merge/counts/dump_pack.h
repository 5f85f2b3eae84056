// A dump without its layout and its zeros, for a reader that knows the layout. That of a short run
// is a few percent of its image.
#pragma once

#include "merge/counts/counts.h"

// Replaces the content of `out`. `image_size` is that of the image that was parsed.
void dump_pack(const Dump *dump, size_t image_size, GByteArray *out);

// Fills `dump` as dump_parse would have, but for the stamp. Returns false if `packed` does not fit
// the layout.
bool dump_unpack(Dump *dump, const Layout *layout, Span packed);
