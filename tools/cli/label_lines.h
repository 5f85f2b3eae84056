// Prints labels for scripts, one after the other.
#pragma once

#include "tools/cli/command.h"

#define NULL_OPTION                                                         \
    {                                                                       \
        "null", '0', NULL, "print exact bytes, with a NUL after each label" \
    }

// One to a line with control characters escaped, unless --null was given.
void print_labels(const Arguments *arguments, const GPtrArray *labels);
