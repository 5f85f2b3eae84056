// zlib streams, which carry their own checksum.
#pragma once

#include "merge/base/base.h"

// Setting zlib up costs more than compressing a small record, so one compressor serves many.
typedef struct Compressor Compressor;

Compressor *compressor_new(void);
void compressor_free(Compressor *compressor);
GBytes *compressor_run(Compressor *compressor, Span plain);

// NULL unless `packed` is whole and gives exactly `size` bytes.
GBytes *decompress(Span packed, size_t size);
