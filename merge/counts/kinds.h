// The kinds of counters, and the rule by which each is merged.
#pragma once

#include "merge/base/base.h"

// The values are stored.
typedef enum {
    KIND_ARCS,
    KIND_INTERVAL,
    KIND_POW2,
    KIND_TOPN,
    KIND_INDIRECT_CALL,
    KIND_AVERAGE,
    KIND_IOR,
    KIND_TIME,
    KIND_CONDITIONS,
    KIND_PATHS,
    KIND_SAMPLES,
    KIND_CALLS,
    KIND_SUMMARY, // figures about the whole program, which only their dialect can merge
    KIND_VTABLES,
    KIND_COUNT,
} Kind;

// Under the rules before RULE_VALUES, a record has as many counters as its size says.
typedef enum { RULE_ADD, RULE_OR, RULE_EARLIEST, RULE_VALUES, RULE_OF_DIALECT } MergeRule;

typedef struct {
    const char *name;
    MergeRule rule;
} KindInfo;

extern const KindInfo kinds[KIND_COUNT];

// How one site of a value list is laid out.
typedef enum {
    LIST_SINGLE,     // value, count, total
    LIST_FOUR_SLOTS, // total, then four pairs of value and count
    LIST_COUNTED,    // total, n, then n pairs, of which at most 32 are written
    LIST_UNCUT,      // the same, but all pairs are written
} ListShape;

// The counters per site, or 0 if each site tells its own length.
static inline uint64_t list_width(ListShape shape)
{
    return shape == LIST_SINGLE ? 3 : shape == LIST_FOUR_SLOTS ? 9 : 0;
}
