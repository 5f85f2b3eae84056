// Layouts as bytes, for the store and for archives.
#pragma once

#include "merge/base/wire.h"
#include "merge/counts/layout.h"

void layout_encode(const Layout *layout, GByteArray *out);

// The result is never NULL; check in->failed.
Layout *layout_decode(Wire *in);
