#include "fs/shards/archive_file.h"

#include "fs/base/compression.h"
#include "fs/base/system.h"
#include "merge/base/digest.h"
#include "merge/base/wire.h"

#include <inttypes.h>
#include <nettle/sha2.h>
#include <zlib.h>

// Takes up to `room` bytes off the range. It gives none at the end, or if they cannot be read.
static Span read_piece(ArchiveFile *file, FileRange *range, uint8_t *buffer, size_t room)
{
    const size_t wanted = MIN(room, range->end - range->start);
    const ssize_t got = TEMP_FAILURE_RETRY(pread(file->fd, buffer, wanted, (off_t)range->start));
    if (got < 0)
        file->error = errno;
    const Span piece = {buffer, got < 0 ? 0 : (size_t)got};
    range->start += piece.size;
    return piece;
}

bool archive_file_next(ArchiveFile *file, FileRange *records, ArchiveRecord *record)
{
    uint8_t head[3 * WIRE_NUMBER_MAX];
    FileRange ahead = *records;
    Wire in = wire_open(read_piece(file, &ahead, head, sizeof head));
    *record = (ArchiveRecord){.kind = (ArchiveRecordKind)wire_get_up_to(&in, RECORD_OBJECT)};
    record->size = record->kind == RECORD_END ? 0 : wire_get(&in);
    const uint32_t packed = record->kind == RECORD_END ? 0 : wire_get_u32(&in);
    const uint64_t start = ahead.start - wire_left(&in);
    if (in.failed || packed > records->end - start)
        return false;
    record->stream = (FileRange){start, start + packed};
    records->start = record->stream.end;
    return true;
}

static GBytes *unpack_in_pieces(ArchiveFile *file, const ArchiveRecord *record)
{
    FileRange rest = record->stream;
    g_autofree uint8_t *plain = decompression_room(rest.end - rest.start, record->size);
    z_stream stream = {.next_out = plain, .avail_out = (uInt)record->size};
    if (!plain || inflateInit(&stream) != Z_OK)
        return NULL;
    uint8_t piece[ARCHIVE_PIECE_SIZE];
    int status = Z_OK;
    while (status == Z_OK && stream.avail_in == 0) {
        stream.next_in = piece;
        stream.avail_in = (uInt)read_piece(file, &rest, piece, sizeof piece).size;
        status = inflate(&stream, rest.start == rest.end ? Z_FINISH : Z_NO_FLUSH);
    }
    const bool whole = status == Z_STREAM_END && stream.avail_out == 0;
    inflateEnd(&stream);
    return whole ? g_bytes_new_take(g_steal_pointer(&plain), record->size) : NULL;
}

GBytes *archive_file_unpack(ArchiveFile *file, const ArchiveRecord *record, uint32_t *checksum)
{
    uint8_t buffer[ARCHIVE_PIECE_SIZE];
    FileRange tail = record->stream;
    const bool is_small = tail.end - tail.start <= sizeof buffer;
    if (!is_small)
        tail.start = tail.end - sizeof *checksum;
    const Span piece = read_piece(file, &tail, buffer, sizeof buffer);
    if (piece.size < sizeof *checksum)
        return NULL;
    *checksum = load_u32(piece.data + piece.size - sizeof *checksum);
    return is_small ? decompress(piece, record->size) : unpack_in_pieces(file, record);
}

static bool has_right_checksum(ArchiveFile *file, uint64_t size)
{
    struct sha256_ctx context;
    sha256_init(&context);
    uint8_t buffer[ARCHIVE_PIECE_SIZE];
    FileRange rest = {0, size - sizeof(Digest)};
    for (Span piece; (piece = read_piece(file, &rest, buffer, sizeof buffer)).size;)
        sha256_update(&context, piece.size, piece.data);
    Digest found;
    sha256_digest(&context, sizeof found.bytes, found.bytes);
    Digest stated = {0};
    read_piece(file, &(FileRange){rest.end, size}, stated.bytes, sizeof stated.bytes);
    return digest_equal(&found, &stated);
}

static char *past_the_limit(void)
{
    return g_strdup_printf("it is past the limit of %zu MiB in a record or %zu MiB in all",
                           ARCHIVE_RECORD_MAX / MIB, ARCHIVE_SIZE_MAX / MIB);
}

// This unpacks nothing, so what is too large is refused at once.
static char *check_sizes(ArchiveFile *file, FileRange rest)
{
    uint64_t total = 0;
    for (ArchiveRecord record; archive_file_next(file, &rest, &record);) {
        if (record.kind == RECORD_END && rest.start == rest.end)
            return NULL;
        if (record.stream.start == record.stream.end)
            break;
        total += record.kind == RECORD_NOTES ? 0 : record.size;
        if (record.size > ARCHIVE_RECORD_MAX || total > ARCHIVE_SIZE_MAX)
            return past_the_limit();
    }
    return g_strdup("its records are malformed");
}

char *archive_file_check(ArchiveFile *file, FileRange *records)
{
    struct stat status;
    const uint64_t size = fstat(file->fd, &status) == 0 ? (uint64_t)status.st_size : 0;
    uint8_t buffer[ARCHIVE_MAGIC_SIZE + WIRE_NUMBER_MAX];
    const Span head = read_piece(file, &(FileRange){0, size}, buffer, sizeof buffer);
    if (head.size < ARCHIVE_MAGIC_SIZE || memcmp(head.data, ARCHIVE_MAGIC, ARCHIVE_MAGIC_SIZE) != 0)
        return g_strdup("it is not a gcdafs archive");
    Wire in = wire_open((Span){head.data + ARCHIVE_MAGIC_SIZE, head.size - ARCHIVE_MAGIC_SIZE});
    const uint64_t format = wire_get(&in);
    if (format > ARCHIVE_FORMAT)
        return g_strdup_printf("it has format %" PRIu64 ", which needs a newer gcdafs", format);
    const uint64_t start = head.size - wire_left(&in);
    if (format == 0 || size - start < sizeof(Digest))
        return g_strdup("it is damaged or cut short");
    if (size > ARCHIVE_SIZE_MAX)
        return past_the_limit();
    if (!has_right_checksum(file, size))
        return g_strdup("it is damaged or cut short: the checksum is wrong");
    *records = (FileRange){start, size - sizeof(Digest)};
    return check_sizes(file, *records);
}

int archive_file_copy(int from, int to)
{
    uint8_t piece[ARCHIVE_PIECE_SIZE];
    for (off_t done = 0;;) {
        const ssize_t got = TEMP_FAILURE_RETRY(pread(from, piece, sizeof piece, done));
        if (got <= 0)
            return got < 0 ? -errno : 0;
        TRY(write_all(to, (Span){piece, (size_t)got}, done));
        done += got;
    }
}
