// Which regions give each line of one source its count. As for llvm-cov, that is the largest among
// the regions that start on the line and the one that reaches into it.
#pragma once

#include "merge/formats/mapping.h"

// Regions of the same extent, such as those of a template's instances, add up to one *area*.
// Start from {0}.
typedef struct {
    KeyedList terms; // `owner` is an area, and `value` a term that it adds
    KeyedList areas; // `owner` is a line and `value` one of its areas, by line
    uint32_t area_count;
} RegionLines;

// `regions` holds no branches. It gets sorted.
RegionLines region_lines_find(GArray *regions);
void region_lines_clear(RegionLines *lines);
