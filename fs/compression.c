#include "fs/compression.h"

#define ZLIB_CONST
#include <zlib.h>

enum { SMALL = 4096, SMALL_WINDOW_BITS = 12, SMALL_MEMORY_LEVEL = 4, DEFLATE_RATIO_MAX = 1032 };

struct Compressor {
    z_stream small; // its tables are quick to clear
    z_stream large;
};

Compressor *compressor_new(void)
{
    Compressor *compressor = g_new0(Compressor, 1);
    if (deflateInit2(&compressor->small, Z_BEST_SPEED, Z_DEFLATED, SMALL_WINDOW_BITS,
                     SMALL_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK ||
        deflateInit(&compressor->large, Z_BEST_SPEED) != Z_OK)
        g_error("no memory for zlib");
    return compressor;
}

void compressor_free(Compressor *compressor)
{
    deflateEnd(&compressor->small);
    deflateEnd(&compressor->large);
    g_free(compressor);
}

GBytes *compressor_run(Compressor *compressor, Span plain)
{
    z_stream *stream = plain.size <= SMALL ? &compressor->small : &compressor->large;
    deflateReset(stream);
    const size_t room = deflateBound(stream, plain.size);
    uint8_t *packed = g_malloc(room);
    stream->next_in = plain.data;
    stream->avail_in = (uInt)plain.size;
    stream->next_out = packed;
    stream->avail_out = (uInt)room;
    if (deflate(stream, Z_FINISH) != Z_STREAM_END)
        g_error("cannot compress %zu bytes", plain.size);
    return g_bytes_new_take(g_realloc(packed, stream->total_out), stream->total_out);
}

GBytes *decompress(Span packed, size_t size)
{
    g_autofree uint8_t *plain =
        size / DEFLATE_RATIO_MAX <= packed.size ? g_try_malloc(size + 1) : NULL;
    uLongf got = size + 1;
    if (!plain || uncompress(plain, &got, packed.data, packed.size) != Z_OK || got != size)
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&plain), size);
}
