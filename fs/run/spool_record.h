// Reads one record of a spool slot. Any process of the user can write there, so nothing is trusted.
#pragma once

#include "fs/run/spool_format.h"
#include "merge/base.h"

typedef enum { HANDOVER_WHOLE, HANDOVER_PARTIAL, HANDOVER_INVALID } HandoverState;

// The pointers lead into the parsed bytes.
typedef struct {
    SpoolRecord record;
    const char *label, *command;
    const char *path; // plain, relative to DIR, and ends in .gcda
    Span stored;      // see handover_image
    size_t size;      // of the record with its padding
} Handover;

// `bytes` start at `position` of their slot. For HANDOVER_PARTIAL only `size` is set, to the number
// of bytes that it takes to get further.
HandoverState handover_parse(Span bytes, uint64_t position, Handover *handover);

// The image of a whole record, not validated. If it has gaps, it is put together in `room`.
Span handover_image(const Handover *handover, GByteArray *room);
