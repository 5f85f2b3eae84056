// What lies at each address of a sampled program: which function, which inlined copy of another,
// and which line. A build keeps it, so that its samples can be read when the program is gone.
// Addresses count from Layout.code_start.
#pragma once

#include "merge/base/base.h"

#define NOT_MAPPED UINT32_MAX

// No compiler inlines this deep, and readers walk the whole chain for each stretch.
enum { INLINING_DEPTH_MAX = 1000 };

// Within a map, equal texts have one address.
typedef struct {
    const char *source; // NULL if it is not known
    uint32_t line;
} SourcePlace;

// A function that has code of its own, with the parts and variants that the compiler made of it.
typedef struct {
    const char *symbol;
    const char *file;       // the name of the source that it is local to, or NULL
    const char *debug_name; // NULL without debug information
    SourcePlace defined;
} Routine;

typedef struct {
    const char *debug_name;
    SourcePlace defined, called;
    uint32_t outer; // the earlier copy that it lies in, or NOT_MAPPED
} InlinedCopy;

// It ends where the next starts.
typedef struct {
    uint32_t start;
    uint32_t routine, copy; // indices, or NOT_MAPPED
    SourcePlace place;
} Stretch;

typedef struct {
    GArray *routines, *copies;
    GArray *stretches; // They rise from 0, and there is at least one once the map is finished.
    GStringChunk *texts;
    GArray *ranges; // until it is finished
} AddressMap;

AddressMap *address_map_new(void);
void address_map_free(AddressMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressMap, address_map_free)

// The map's own copy. NULL stays NULL.
const char *address_map_text(AddressMap *map, const char *text);

// These say what lies from `start` up to `end`. Where two of a kind overlap, the later holds.
void address_map_put_routine(AddressMap *map, uint32_t start, uint32_t end, uint32_t routine);
void address_map_put_copy(AddressMap *map, uint32_t start, uint32_t end, uint32_t copy);
void address_map_put_line(AddressMap *map, uint32_t start, uint32_t end, SourcePlace place);

// Brings `stretches` up to date. More may be put afterwards.
void address_map_finish(AddressMap *map);

// The index of the stretch that holds an address.
uint32_t address_map_find(const AddressMap *map, uint64_t address);

// The first gives NULL for damaged bytes.
AddressMap *address_map_decode(Span encoded);
GBytes *address_map_encode(const AddressMap *map);

static inline Routine *address_map_routine(const AddressMap *map, uint32_t index)
{
    return &g_array_index(map->routines, Routine, index);
}

static inline const InlinedCopy *address_map_copy(const AddressMap *map, uint32_t index)
{
    return index == NOT_MAPPED ? NULL : &g_array_index(map->copies, InlinedCopy, index);
}

static inline Stretch *address_map_stretch(const AddressMap *map, uint32_t index)
{
    return &g_array_index(map->stretches, Stretch, index);
}
