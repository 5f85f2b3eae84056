// Leaves the stretches of zeros out of some bytes. Files of counts consist mostly of those, and
// this gets through them many times as fast as a compressor does.
#pragma once

#include "merge/base/base.h"

// The result is a row of pairs: bytes, and the number of zeros that follow them.
GBytes *zero_runs_remove(Span whole);

// NULL unless that gives exactly `size` bytes.
GBytes *zero_runs_restore(Span rest, size_t size);
