// MC/DC for modules. A function's bitmap has a bit for each path through each of its decisions, set
// if that path was taken. A condition is covered if two such paths differ in it and in their
// result, and in no other condition that both evaluate.
#pragma once

#include "merge/formats/mapping.h"

typedef struct {
    Span bytes;
    bool is_by_outcomes; // see module_bitmaps_go_by_outcomes
} Bitmap;

// A bit for each condition that is covered. `conditions` are the decision's own.
uint64_t decision_covered(const MappedDecision *decision, const MappedCondition *conditions,
                          Bitmap bitmap);
