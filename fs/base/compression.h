// zlib streams, which carry their own checksum.
#pragma once

#include "merge/base/base.h"

// Building the codes takes as long as storing a record does, and saves little on a small one.
enum { WORTH_COMPRESSING = 512 };

// Setting it up costs more than compressing a small record, so one compressor serves many.
typedef struct Compressor Compressor;

Compressor *compressor_new(void);
void compressor_free(Compressor *compressor);
GBytes *compressor_run(Compressor *compressor, Span plain);

// A stream that holds the bytes as they are.
GBytes *compressor_wrap(Compressor *compressor, Span plain);

// NULL unless `packed` is whole and gives exactly `size` bytes.
GBytes *decompress(Span packed, size_t size);

// Memory for `size` bytes. NULL if there is none, or if no stream of `packed_size` gives so many.
uint8_t *decompression_room(size_t packed_size, size_t size);
