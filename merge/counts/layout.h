// The shape of an object's counters: everything in a .gcda file but its stamp and counts.
#pragma once

#include "merge/base/wire.h"
#include "merge/counts/dialect.h"

// Limits for one file. The largest objects of GCC or Firefox stay 20 times below them.
#define IMAGE_SIZE_MAX (256 * MIB)
#define FUNCTIONS_MAX (1U << 21)
#define COUNTERS_MAX (1U << 25)

// These two have no padding, so arrays of them compare with memcmp.
typedef struct {
    uint32_t kind; // a Kind
    uint32_t size; // counters; for value lists, sites
} Record;

typedef struct {
    uint32_t ident, line_checksum, cfg_checksum;
    uint32_t first_record; // index into Layout.records
    uint16_t record_count;
    uint16_t placeholder; // an empty function record, which stands for any function
} Function;

typedef struct {
    DialectId dialect;
    bool swapped; // written in the other byte order
    uint32_t version, checksum;
    uint32_t function_count, record_count;
    Function *functions;
    Record *records;
} Layout;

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

// Whether the stamp changes with each compilation. It does not with clang or -frandom-seed.
bool layout_stamp_is_unique(const Layout *layout, uint32_t stamp);

void layout_encode(const Layout *layout, GByteArray *out);
Layout *layout_decode(Wire *in); // never NULL; check in->failed
