// Without a mount, DIR lags behind the engine. These make it catch up before a program looks.
// They cost one look at the bell if there is nothing to do, and leave errno alone.
#pragma once

#include "tools/preload/preload.h"

// Before a .gcda file is read, examined or removed.
void write_out_all(void);

// Before a directory is listed.
void write_out_directory(const char *path);

// Before a compiler replaces notes: the dumps of the old build must still find the old ones.
void take_in_dumps(void);
