// A dialect is a range of versions of one file format. This says how its counts behave, so that no
// other code needs to know which format they came from. Each format defines its own.
#pragma once

#include "merge/counts/kinds.h"

typedef struct Format Format;

// One figure of one of the things that a summary lists.
typedef void FigureVisitor(size_t item, const char *name, uint64_t value, void *context);

// A KIND_SUMMARY record has size 1, but as many counters as the first of them says. The rest only
// these can read. NULL is an empty summary, and the caller frees each result.
typedef struct {
    uint64_t *(*add)(const uint64_t *held, const uint64_t *added, uint64_t weight);
    uint64_t *(*subtract)(const uint64_t *whole, const uint64_t *part);
    uint64_t *(*make_reproducible)(const uint64_t *summary);
    void (*each_figure)(const uint64_t *summary, FigureVisitor *visit, void *context);
} SummaryRules;

typedef struct {
    const Format *format;
    uint32_t id;    // It is stored, and no two dialects of any formats have the same.
    uint32_t kinds; // a bit for each Kind that can occur
    ListShape lists;
    uint64_t runs_limit, sum_max_limit; // the most that a file can say
    uint64_t key_of_main;               // 0 if only the notes tell which function is `main`
    const SummaryRules *summary;        // for a dialect that has KIND_SUMMARY

    bool has_own_records;    // Some records are about the whole object; see Layout.
    bool names_functions;    // Its files may have the names of the functions; see Layout.
    bool is_for_pgo;         // Its counts serve nothing else, whatever their kinds.
    bool stamp_is_a_hash;    // Two compilations can have the same stamp, even after an edit.
    bool keys_are_positions; // Functions are numbered in order, so keys shift with an edit.
    bool counts_other_arcs;  // In the same flow graph, its counters are not where later ones are.
    bool flow_is_exact;      // What enters a block of a function always leaves it.
    bool counts_as_written;  // Its counters are placed before any optimisation.
    bool adds_across_stamps; // Its runtime adds to the file of an earlier compilation.
    bool adds_by_position;   // Its runtime adds to any file, record by record.
} Dialect;
