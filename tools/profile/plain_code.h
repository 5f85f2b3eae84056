// The Code of a compilation whose files lie on this disk.
#pragma once

#include "merge/coverage/code.h"

// `path` is absolute. NULL unless it holds notes with this stamp, with an object file beside them.
Code *plain_code_describe(const char *path, uint32_t stamp);
