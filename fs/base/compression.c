// libdeflate does all that fits in one buffer, CRC-32 included: `tools/dev bench compression` shows
// it more than 1.5 times as fast as zlib at each job. It has no streams, so zlib does those.
#include "fs/base/compression.h"

#include "fs/base/system.h"

#include <libdeflate.h>

enum { AS_IS = 0, FASTEST = 1, DEFLATE_RATIO_MAX = 1032 };

struct Compressor {
    struct libdeflate_compressor *as_is, *fastest;
};

Compressor *compressor_new(void)
{
    Compressor *compressor = g_new(Compressor, 1);
    *compressor =
        (Compressor){libdeflate_alloc_compressor(AS_IS), libdeflate_alloc_compressor(FASTEST)};
    if (!compressor->as_is || !compressor->fastest)
        g_error("no memory to compress");
    return compressor;
}

void compressor_free(Compressor *compressor)
{
    libdeflate_free_compressor(compressor->as_is);
    libdeflate_free_compressor(compressor->fastest);
    g_free(compressor);
}

static GBytes *pack(struct libdeflate_compressor *tables, Span plain)
{
    const size_t room = libdeflate_zlib_compress_bound(tables, plain.size);
    uint8_t *packed = g_malloc(room);
    const size_t size = libdeflate_zlib_compress(tables, plain.size ? plain.data : packed,
                                                 plain.size, packed, room);
    return g_bytes_new_take(g_realloc(packed, size), size);
}

GBytes *compressor_run(Compressor *compressor, Span plain)
{
    return pack(plain.size < WORTH_COMPRESSING ? compressor->as_is : compressor->fastest, plain);
}

GBytes *compressor_wrap(Compressor *compressor, Span plain)
{
    return pack(compressor->as_is, plain);
}

static void free_tables(void *tables)
{
    libdeflate_free_decompressor(tables);
}

// Allocating them takes longer than unpacking a small record does.
static struct libdeflate_decompressor *tables_of_thread(void)
{
    static GPrivate tables = G_PRIVATE_INIT(free_tables);
    if (!g_private_get(&tables))
        g_private_set(&tables, libdeflate_alloc_decompressor());
    return g_private_get(&tables);
}

uint8_t *decompression_room(size_t packed_size, size_t size)
{
    return size / DEFLATE_RATIO_MAX <= packed_size ? g_try_malloc(size + 1) : NULL;
}

GBytes *decompress(Span packed, size_t size)
{
    g_autofree uint8_t *plain = decompression_room(packed.size, size);
    if (plain)
        prefer_large_pages(plain, size);
    struct libdeflate_decompressor *tables = tables_of_thread();
    const bool whole = plain && tables &&
                       libdeflate_zlib_decompress(tables, packed.data, packed.size, plain, size,
                                                  NULL) == LIBDEFLATE_SUCCESS;
    return whole ? g_bytes_new_take(g_steal_pointer(&plain), size) : NULL;
}
