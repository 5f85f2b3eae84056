// Usage: codecs ours|zlib pack|unpack|crc < PIECES
// Does one job on each of the length-prefixed pieces, and prints the CPU seconds of one pass.
#include "fs/base/compression.h"
#include "fs/base/system.h"
#include "merge/base/wire.h"

#include <libdeflate.h>
#include <stdio.h>
#include <time.h>
#include <zlib.h>

typedef struct {
    Span plain;
    GBytes *packed;
    uLong crc;
} Piece;

// Each library keeps its tables from piece to piece, and stores small pieces as they are.
static Compressor *compressor;
static z_stream as_is, fastest, inflater;

static GBytes *pack_by_us(const Piece *piece)
{
    return compressor_run(compressor, piece->plain);
}

static GBytes *unpack_by_us(const Piece *piece)
{
    return decompress(span_of_bytes(piece->packed), piece->plain.size);
}

static GBytes *crc_by_us(const Piece *piece)
{
    g_assert(libdeflate_crc32(0, piece->plain.data, piece->plain.size) == piece->crc);
    return NULL;
}

static GBytes *run_stream(z_stream *stream, int (*step)(z_stream *, int), Span in, size_t room)
{
    uint8_t *out = g_malloc(room);
    stream->next_in = (uint8_t *)in.data;
    stream->avail_in = (uInt)in.size;
    stream->next_out = out;
    stream->avail_out = (uInt)room;
    const int status = step(stream, Z_FINISH);
    g_assert(status == Z_STREAM_END);
    return g_bytes_new_take(out, stream->total_out);
}

static GBytes *pack_by_zlib(const Piece *piece)
{
    z_stream *stream = piece->plain.size < WORTH_COMPRESSING ? &as_is : &fastest;
    deflateReset(stream);
    return run_stream(stream, deflate, piece->plain, deflateBound(stream, piece->plain.size));
}

static GBytes *unpack_by_zlib(const Piece *piece)
{
    inflateReset(&inflater);
    return run_stream(&inflater, inflate, span_of_bytes(piece->packed), piece->plain.size);
}

static GBytes *crc_by_zlib(const Piece *piece)
{
    g_assert(crc32_z(0, piece->plain.data, piece->plain.size) == piece->crc);
    return NULL;
}

typedef GBytes *Job(const Piece *piece);

static void check(GBytes *taken, Span plain)
{
    g_autoptr(GBytes) unpacked = taken;
    g_autoptr(GBytes) expected = g_bytes_new_static(plain.data, plain.size);
    g_assert(unpacked && g_bytes_equal(unpacked, expected));
}

// Each library must read what the other writes.
static Piece prepare(Span plain)
{
    Piece piece = {plain, NULL, crc32_z(0, plain.data, plain.size)};
    g_autoptr(GBytes) theirs = pack_by_zlib(&piece);
    check(decompress(span_of_bytes(theirs), plain.size), plain);
    piece.packed = pack_by_us(&piece);
    check(unpack_by_zlib(&piece), plain);
    return piece;
}

static double time_one_pass(Job *job, const GArray *pieces)
{
    const clock_t start = clock();
    unsigned passes = 0;
    for (; clock() - start < CLOCKS_PER_SEC / 20; passes++)
        for (guint i = 0; i < pieces->len; i++)
            g_bytes_unref(job(&g_array_index(pieces, Piece, i)));
    return (double)(clock() - start) / CLOCKS_PER_SEC / passes;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        Job *ours, *zlib;
    } jobs[] = {{"pack", pack_by_us, pack_by_zlib},
                {"unpack", unpack_by_us, unpack_by_zlib},
                {"crc", crc_by_us, crc_by_zlib}};
    g_autoptr(GBytes) input = NULL;
    if (argc != 3 || read_all(STDIN_FILENO, 1024 * MIB, &input) < 0 ||
        deflateInit(&as_is, Z_NO_COMPRESSION) || deflateInit(&fastest, Z_BEST_SPEED) ||
        inflateInit(&inflater))
        return 2;
    compressor = compressor_new();
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    for (Wire in = wire_open(span_of_bytes(input)); wire_left(&in) > 0;) {
        const Piece piece = prepare(wire_get_span(&in));
        g_array_append_val(pieces, piece);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(jobs); i++)
        if (g_str_equal(argv[2], jobs[i].name))
            printf("%g\n", time_one_pass(g_str_equal(argv[1], "zlib") ? jobs[i].zlib : jobs[i].ours,
                                         pieces));
    return 0;
}
