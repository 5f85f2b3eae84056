// Memory that is filled once, in one go.
#pragma once

#include "merge/base/base.h"

// Asks for large pages under a large buffer that is about to be filled, which spares most faults.
void prefer_large_pages(void *buffer, size_t size);
