// Why a file was not understood, and where.
#pragma once

#include "merge/base/base.h"

typedef enum {
    FAULT_NONE,
    FAULT_BAD_MAGIC,
    FAULT_CUT_SHORT,
    FAULT_UNKNOWN_VERSION,
    FAULT_UNKNOWN_RECORD,
    FAULT_BAD_RECORD,
    FAULT_NEGATIVE_COUNT,
    FAULT_TOO_LARGE,
} FaultKind;

typedef struct {
    FaultKind kind;
    uint32_t word; // the magic, version or tag at fault
    size_t offset;
} Fault;

#define NO_FAULT ((Fault){FAULT_NONE, 0, 0})

// A phrase such as "cut short at byte 4096". The caller frees it.
char *fault_describe(Fault fault);
