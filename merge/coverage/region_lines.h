// Which regions give each line of one source its count. As for llvm-cov, that is the largest among
// the regions that start on the line and the one that reaches into it.
#pragma once

#include "merge/formats/mapping.h"

typedef struct {
    uint32_t owner, value;
} Pair;

typedef struct {
    Pair *items;
    uint32_t count;
} Pairs;

// Regions of the same extent, such as those of a template's instances, add up to one *area*.
// Start from {0}.
typedef struct {
    Pairs terms; // `owner` is an area, and `value` a term that it adds
    Pairs areas; // `owner` is a line and `value` one of its areas, by line
    uint32_t area_count, line_count;
} RegionLines;

// `regions` holds no branches. It gets overwritten.
RegionLines region_lines_find(Region *regions, uint32_t count);
void region_lines_clear(RegionLines *lines);
