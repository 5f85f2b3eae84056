// The zlib format, by libdeflate, which is several times as fast on whole buffers.
#include "fs/base/compression.h"

#include <libdeflate.h>

enum { FASTEST = 1, DEFLATE_RATIO_MAX = 1032 };

struct Compressor {
    struct libdeflate_compressor *tables;
};

Compressor *compressor_new(void)
{
    Compressor *compressor = g_new(Compressor, 1);
    compressor->tables = libdeflate_alloc_compressor(FASTEST);
    if (!compressor->tables)
        g_error("no memory to compress");
    return compressor;
}

void compressor_free(Compressor *compressor)
{
    libdeflate_free_compressor(compressor->tables);
    g_free(compressor);
}

GBytes *compressor_run(Compressor *compressor, Span plain)
{
    const size_t room = libdeflate_zlib_compress_bound(compressor->tables, plain.size);
    uint8_t *packed = g_malloc(room);
    const size_t size = libdeflate_zlib_compress(
        compressor->tables, plain.size ? plain.data : packed, plain.size, packed, room);
    return g_bytes_new_take(g_realloc(packed, size), size);
}

GBytes *decompress(Span packed, size_t size)
{
    g_autofree uint8_t *plain =
        size / DEFLATE_RATIO_MAX <= packed.size ? g_try_malloc(size + 1) : NULL;
    struct libdeflate_decompressor *tables = libdeflate_alloc_decompressor();
    const bool whole = plain && tables &&
                       libdeflate_zlib_decompress(tables, packed.data, packed.size, plain, size,
                                                  NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(tables);
    return whole ? g_bytes_new_take(g_steal_pointer(&plain), size) : NULL;
}
