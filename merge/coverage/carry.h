// Moves the counts of an old build into the layout of a new one, function by function.
#pragma once

#include "merge/formats/modules.h"

typedef struct {
    const Counts *old; // This and `partners` may be NULL if the object is new.
    const Counts *new;
    const uint32_t *partners; // for each function of `new`, one of `old` that agrees, or UNPAIRED
    uint64_t runs, sum_max;
    // To carry value counters too: the new key of each old one, as GSIZE_TO_POINTER. Indirect
    // calls name their targets by it. NULL carries arcs alone.
    GHashTable *keys;
    const bool *filled; // for each function of `new`: whether it keeps its own counts
    uint64_t factor;    // It multiplies those.
} Carry;

// A function that has no partner and is not filled becomes a placeholder, since zero counts would
// mark it cold. Value counters that do not carry are left out, since the compiler checks them
// against the arcs.
GBytes *carry_write(const Carry *carry);

// The functions of a module that are `taken`, with their counts multiplied, or NULL if none is. The
// result is good only as a part of an index.
Module *carry_from_module(const Counts *counts, const bool *taken, uint64_t factor);
