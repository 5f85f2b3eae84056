// Why a file was not understood, and where.
#pragma once

#include "merge/base/base.h"

typedef enum {
    PARSE_OK,
    PARSE_UNKNOWN_VERSION, // The file may well be sound.
    PARSE_UNMERGEABLE,     // So may this. The word is an Unmergeable.
    PARSE_NEEDS_NOTES,     // It is sound if it has all functions. The errors below mean it is not.
    PARSE_BAD_MAGIC,
    PARSE_WRONG_NAME, // Its name is that of another format's files.
    PARSE_CUT_SHORT,
    PARSE_UNKNOWN_RECORD,
    PARSE_BAD_RECORD,
    PARSE_NEGATIVE_COUNT,
    PARSE_TOO_LARGE,
    PARSE_TOO_MANY_PROGRAMS,
    PARSE_SPELLED_OUT, // It was encoded as text.
    PARSE_BAD_FUNCTION_NAMES,
    PARSE_SEVERAL_MODULES, // where one object is needed
    // These are for streams.
    PARSE_NO_STREAM,
    PARSE_BAD_NAME,
    PARSE_TWO_BUILDS,
    PARSE_TOO_MANY_FILES,
} ParseErrorKind;

// Why the modules of a file cannot be merged.
typedef enum {
    UNMERGEABLE_VERSION, // which stands in place of the offset
    UNMERGEABLE_BYTE_ORDER,
    UNMERGEABLE_TEMPORAL,
    UNMERGEABLE_CORRELATED,
    UNMERGEABLE_KIND,
} Unmergeable;

typedef struct {
    ParseErrorKind kind;
    uint32_t word; // the magic, version or tag that is wrong, or the id of the file's dialect
    size_t offset;
} ParseError;

#define NO_PARSE_ERROR ((ParseError){PARSE_OK, 0, 0})

// A phrase such as "cut short at byte 4096". The caller frees it.
char *parse_error_describe(ParseError error);
