// Finds which functions of an old profile a new build can use, and which of the others the new
// build's own counts can fill in.
#pragma once

#include "tools/profile/profile_pairs.h"
#include "tools/profile/reading.h"

enum { OLD, NEW };

// What becomes of a function of OLD.
typedef enum { FATE_GONE, FATE_NO_OBJECT, FATE_CHANGED, FATE_FILLED, FATE_CARRIED } Fate;

// Where a function of NEW gets its counts.
typedef enum { SUPPLY_NONE, SUPPLY_FILLED, SUPPLY_CARRIED } Supply;

typedef struct {
    EntryPair pair;
    Reading readings[2];
    Fate *fates;             // for each old function
    uint32_t *successors;    // the same: its new self, or UNPAIRED; NULL for modules
    Supply *supplies;        // for each new one
    uint32_t *partners;      // the same, as in Carry; NULL for modules
    const Reading *left_out; // the side that has no functions to carry, or NULL
} CarriedObject;

// Start from zeros, and set the first three.
typedef struct {
    const Profile *profiles[2];
    const NotesIndex *notes;
    bool fills;

    CarriedObject *objects;
    uint32_t count, left_out;
    uint64_t runs, sum_max;                                  // of OLD
    uint64_t functions, carried_functions, filled_functions; // of NEW
    uint64_t arcs, carried_arcs;                             // of OLD
    uint64_t factor; // It brings NEW's counts to the size of OLD's.
} Carrying;

// Returns 0, or says why not and returns -errno.
int carrying_run(Carrying *carrying, const PathMap *map);

void carrying_clear(Carrying *carrying);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Carrying, carrying_clear)

// Whether it holds modules. A function of one may have come from any other, so their pairing means
// nothing.
bool carried_object_has_modules(const CarriedObject *object);

// The sum of the arc counters of one function.
uint64_t carried_object_arcs(const CarriedObject *object, int side, uint32_t function);

static inline const Layout *carried_object_layout(const CarriedObject *object, int side)
{
    return &object->readings[side].counts.layout;
}
