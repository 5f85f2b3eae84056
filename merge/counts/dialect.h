// A dialect is a range of versions of one file format. This says how its counts behave, so that no
// other code needs to know which format they came from. Each format defines its own.
#pragma once

#include "merge/counts/kinds.h"

typedef struct Format Format;

// Adds `weight` times the `size` counters of a KIND_SUMMARY record to `sum`, which starts as zeros.
typedef void SummaryAdder(uint64_t *sum, const uint64_t *added, uint32_t size, uint64_t weight);

typedef struct {
    const Format *format;
    uint32_t id;    // It is stored, and no two dialects of any formats have the same.
    uint32_t kinds; // a bit for each Kind that can occur
    ListShape lists;
    uint64_t runs_limit, sum_max_limit; // the most that a file can say
    uint64_t key_of_main;               // 0 if only the notes tell which function is `main`
    SummaryAdder *add_summary;          // for a dialect that has KIND_SUMMARY

    bool has_own_records;    // Some records are about the whole object; see Layout.
    bool stamp_is_a_hash;    // Two compilations can have the same stamp, even after an edit.
    bool keys_are_positions; // Functions are numbered in order, so keys shift with an edit.
    bool flow_is_exact;      // What enters a block of a function always leaves it.
    bool adds_across_stamps; // Its runtime adds to the file of an earlier compilation.
    bool adds_by_position;   // Its runtime adds to any file, record by record.
} Dialect;
