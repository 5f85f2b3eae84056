// Reads one record of the spool. Any process of a command can write there, so nothing is trusted.
#pragma once

#include "fs/run/spool_format.h"
#include "merge/base/base.h"

#include <stdbool.h>

typedef enum { HANDOVER_WHOLE, HANDOVER_PARTIAL, HANDOVER_INVALID } HandoverState;

// The pointers lead into the parsed bytes.
typedef struct {
    SpoolRecord record;
    // Each may be NULL. For a dump, a stand-in or a request on one file, TEXT_PATH is plain and
    // relative, TEXT_OUTSIDE is plain and absolute, and both end in .gcda. A dump may be one of
    // samples.
    const char *texts[TEXT_COUNT];
    Span stored; // see handover_image
    size_t size; // of the record with its padding
} Handover;

// `bytes` start at `position` of their ring. For HANDOVER_PARTIAL only `size` is set, to the number
// of bytes that it takes to get further.
HandoverState handover_parse(Span bytes, uint64_t position, Handover *handover);

// Whether an object can have this place, which may be NULL.
bool handover_place_is_valid(const char *place);

// Whether the gaps are in order and make up the image's size. That holds for a whole record.
bool handover_gaps_fit(const Handover *handover);

// The image of a record whose gaps fit, not validated. If it has any, it is put together in `room`.
Span handover_image(const Handover *handover, GByteArray *room);
