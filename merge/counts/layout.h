// The shape of an object's counters: everything in its file but the stamp and the counts.
#pragma once

#include "merge/counts/dialect.h"

// Limits for one file. The largest objects of GCC or Firefox stay 20 times below them.
#define IMAGE_SIZE_MAX (256 * MIB)
#define FUNCTIONS_MAX (1U << 21)
#define COUNTERS_MAX (1U << 25)
#define PROGRAMS_MAX (1U << 16) // that a summary lists

#define NO_RECORD UINT32_MAX

// Record and Function have no padding, so arrays of them compare with memcmp.
typedef struct {
    uint32_t kind; // a Kind
    uint32_t size; // counters; for value lists, sites
} Record;

typedef struct {
    uint64_t key; // what the compiler identifies it by
    uint32_t line_checksum, cfg_checksum;
    uint32_t first_record; // index into Layout.records
    uint16_t record_count;
    uint16_t placeholder; // an empty function record, which stands for any function
} Function;

typedef struct {
    const Dialect *dialect;
    bool swapped; // written in the other byte order
    uint32_t version, checksum;
    uint32_t function_count, record_count;
    Function *functions;
    Record *records;

    // These are zero unless the dialect has own records. Those come first and belong to no
    // function: a summary, or samples of the addresses from `code_start` on.
    uint32_t own_record_count;
    uint32_t code_size;
    uint64_t code_start;

    // Only if the dialect names functions: the name of each, maybe empty, and a NUL after it. A
    // module keeps them in a form of its own; see modules.h.
    char *names;
    uint32_t names_size;
} Layout;

// Takes the next of the names, of which `*at` bytes have been read. Past the last, they are empty.
Span layout_next_name(const Layout *layout, uint32_t *at);

typedef struct {
    uint32_t first, count;
} RecordRange;

static inline RecordRange function_records(const Function *function)
{
    return (RecordRange){function->first_record, function->record_count};
}

static inline RecordRange layout_own_records(const Layout *layout)
{
    return (RecordRange){0, layout->own_record_count};
}

// The parts of a layout are its own records, if the dialect has any, and then each function. A part
// keeps its number when placeholders are filled in, whereas a record does not.
static inline uint32_t layout_part_count(const Layout *layout)
{
    return layout->dialect->has_own_records + layout->function_count;
}

static inline RecordRange layout_part(const Layout *layout, uint32_t part)
{
    const uint32_t own = layout->dialect->has_own_records;
    return part < own ? layout_own_records(layout)
                      : function_records(&layout->functions[part - own]);
}

// The index of the record of this kind in `range`, or NO_RECORD.
uint32_t layout_find_record(const Layout *layout, RecordRange range, Kind kind);

Layout *layout_copy(const Layout *layout);
void layout_free(Layout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Layout, layout_free)

// Whether counts of the two can be added: they are equal, placeholders aside.
bool layout_matches(const Layout *a, const Layout *b);

// For matching layouts: whether their placeholders are the same too.
bool layout_is_same(const Layout *a, const Layout *b);

// For matching layouts: a copy of `a` with its placeholders filled in from `b`, or NULL if `b` has
// nothing to add.
Layout *layout_completed(const Layout *a, const Layout *b);

// Whether it comes from -fprofile-generate, not from a coverage build.
bool layout_is_for_pgo(const Layout *layout);

// The stamp that GCC gives every compilation under -frandom-seed.
#define FIXED_STAMP UINT32_MAX

// The stamp of a reproducible file that has no notes. Those of a coverage build lie somewhere, and
// need it to stay. The compiler takes a profile whatever its stamp.
uint32_t layout_reproducible_stamp(const Layout *layout, uint32_t stamp);

// Whether the stamp changes with each compilation. It does not with clang or -frandom-seed.
static inline bool layout_stamp_is_unique(const Layout *layout, uint32_t stamp)
{
    return !layout->dialect->stamp_is_a_hash && stamp != FIXED_STAMP;
}
