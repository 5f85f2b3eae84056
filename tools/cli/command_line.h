// Commands that are printed for the user to type.
#pragma once

#include "merge/base/base.h"

// Appends a space and one word, quoted so that a shell takes it as it is and a terminal can show
// it. It does nothing if `line` is NULL.
void command_line_add(GString *line, const char *format, ...) G_GNUC_PRINTF(2, 3);
