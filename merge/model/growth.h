// Tells what runtimes have added to a file, by comparing it with what it was.
#pragma once

#include "merge/counts/counts.h"

// An image that, added to `earlier`, gives `later`. NULL if `later` cannot have grown out of it: it
// has another layout, its runtime would have overwritten it, or some count is smaller.
GBytes *growth_between(const Counts *earlier, const Counts *later);
