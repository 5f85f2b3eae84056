// A coverage mapping is to a module what notes are to an object: it says which stretches of source
// text each counter stands for. It lies in sections of the program or library.
#pragma once

#include "merge/base/keyed.h"
#include "merge/formats/modules.h"

// For one program: the lines up to the last with code, in all its sources together.
#define MAPPED_LINES_MAX (1U << 25)
#define MAPPED_FUNCTION_SIZE_MAX (16 * MIB) // of the mapping of one

typedef enum { MAPPING_SOURCES, MAPPING_FUNCTIONS, MAPPING_NAMES, MAPPING_SECTIONS } MappingSection;

extern const char *const mapping_section_names[MAPPING_SECTIONS];

// The counts of a function are *terms*. Term 0 is zero, and each later one is a counter, or is made
// of two earlier terms.
typedef enum { TERM_ZERO, TERM_COUNTER, TERM_DIFFERENCE, TERM_SUM } TermKind;

typedef struct {
    TermKind kind;
    uint32_t left, right; // `left` is also the number of a counter
} Term;

// Of regions with the same extent, the kind that comes first here counts.
typedef enum {
    REGION_CODE,
    REGION_MACRO,     // The use of one. Its body has regions of its own.
    REGION_SKIPPED,   // a comment, or text that the preprocessor left out
    REGION_GAP,       // the space between two statements
    REGION_BRANCH,    // A condition. One in a macro lies where the function uses the macro.
    REGION_CONDITION, // A condition of a decision, where that starts. Its term is left to readers.
} RegionKind;

typedef struct {
    uint64_t start, end; // key_of_pair(line, column); `end` is just past it
    RegionKind kind;
    uint32_t source;
    uint32_t term, false_term; // The second is only for a branch.
} Region;

static inline uint32_t line_of_place(uint64_t place)
{
    return (uint32_t)(place >> 32);
}

// An expression of conditions, in a program that was built for MC/DC. One with more than this many
// has no conditions that can be covered.
enum { CONDITIONS_MAX = 64 };

typedef struct {
    uint32_t place; // in the function's bitmap
    uint32_t first_condition, condition_count;
} MappedDecision;

typedef struct {
    // After false and after true: the condition that comes next, from 1, or 0 if that decides.
    uint32_t next[2];
    uint32_t term; // that of its region
} MappedCondition;

// It starts where its first region does, whose count is that of its calls.
typedef struct {
    uint64_t key, hash;
    const char *symbol;
    uint32_t last_line;
    uint32_t first_term, term_count;
    uint32_t first_region, region_count;
    uint32_t first_decision, decision_count;
    bool has_one_source; // If it is false, it still may.
} MappedFunction;

// Compilers also map the functions that they make no code for.
static inline bool mapped_function_has_code(const MappedFunction *function)
{
    return function->term_count > 1;
}

typedef struct {
    GPtrArray *sources;                  // absolute paths, each once
    GArray *functions, *terms, *regions; // of MappedFunction, Term and Region
    GArray *decisions, *conditions;
    uint32_t lines; // as MAPPED_LINES_MAX counts them
    GStringChunk *symbols;
    KeyedList keys; // sorted; also those of functions that have counters but no regions
    uint64_t names_hash;
    uint64_t checksum;      // of all but the names
    const Dialect *dialect; // of the modules that have mappings
} Mapping;

static inline const MappedFunction *mapped_function_at(const Mapping *mapping, uint32_t index)
{
    return &g_array_index(mapping->functions, MappedFunction, index);
}

static inline const Region *mapped_function_body(const Mapping *mapping,
                                                 const MappedFunction *function)
{
    return &g_array_index(mapping->regions, Region, function->first_region);
}

// The result does not point into the sections. After an error it is NULL.
ParseError mapping_parse(const Span sections[MAPPING_SECTIONS], Mapping **mapping);
void mapping_free(Mapping *mapping);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Mapping, mapping_free)

// Two builds have the same if they list the same functions. That of an index tells nothing.
uint64_t module_names_hash(const Layout *layout);
