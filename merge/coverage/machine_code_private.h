// An object file as machine_code.c has read it, for machine_hash.c.
#pragma once

#include "merge/coverage/machine_code.h"

#include <gelf.h>

enum { FIELD_SIZE = 4 }; // of a displacement, and of the largest operand that can follow one

#define FRAMES ".eh_frame"
#define HANDLERS ".gcc_except_table"

typedef struct {
    uint64_t offset;
    uint32_t type;
    const char *name; // NULL if the target is known only by its place
    size_t section;
    int64_t target, addend; // The second is what is left of the addend beside the target.
} Reference;

typedef struct {
    const char *name;
    Span bytes;
    uint64_t flags;
    GArray *references; // sorted by offset
    GArray *starts;     // of uint64_t, sorted: each place that has a name or is referred to
} Section;

struct MachineCode {
    Elf *elf;
    uint16_t machine;
    size_t section_count;
    Section *sections;
    GArray *pieces;
};

// A Reference starts with its offset, so this sorts those too.
static inline int by_offset(gconstpointer a, gconstpointer b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}
