// Turns a tally into counts that can be read, without making a file of it.
#pragma once

#include "merge/counts/tally.h"

// They are what the tally's file would give: value lists, `runs` and `sum_max` are cut to what its
// dialect can hold. They do not point into the tally.
void counts_of_tally(Counts *counts, const Tally *tally, uint32_t stamp);
