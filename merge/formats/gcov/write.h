// Writes a tally as the file that its compiler's runtime would have written.
#pragma once

#include "merge/counts/tally.h"

GBytes *format_write(const Tally *tally, uint32_t stamp);
