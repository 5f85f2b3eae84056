// Tells what runtimes have added to a file, by comparing it with what it was.
#pragma once

#include "merge/counts/counts.h"

// An image that, added to `earlier`, gives `later`. NULL if `later` cannot have grown out of it: it
// has another layout, its runtime would have overwritten it, or some count is smaller.
GBytes *growth_between(const Counts *earlier, const Counts *later);

// Whether the runtime that wrote `later` would find `earlier` to be of another compilation, with
// counts that it cannot add to its own.
bool growth_starts_anew(const Counts *earlier, const Counts *later);

// If so, what it dumped. NULL if it has mixed that with the earlier counts beyond repair.
GBytes *growth_over_other_build(const Counts *earlier, const Counts *later);
