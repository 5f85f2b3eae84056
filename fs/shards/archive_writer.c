#include "fs/shards/archive_writer.h"

#include "fs/base/compression.h"
#include "fs/base/system.h"
#include "merge/model/object_codec.h"

#include <nettle/sha2.h>

struct ArchiveWriter {
    int fd, error;
    size_t written, plain;
    struct sha256_ctx checksum;
    Compressor *compressor;
    GHashTable *notes; // Digests
};

static void emit(ArchiveWriter *writer, Span bytes)
{
    if (!writer->error)
        writer->error = writer->written + bytes.size > ARCHIVE_SIZE_MAX
                            ? -EFBIG
                            : write_all(writer->fd, bytes, (off_t)writer->written);
    writer->written += bytes.size;
    sha256_update(&writer->checksum, bytes.size, bytes.data);
}

static void emit_number(ArchiveWriter *writer, uint8_t number)
{
    emit(writer, (Span){&number, 1});
}

static void emit_record(ArchiveWriter *writer, ArchiveRecordKind kind, Span plain)
{
    writer->plain += kind == RECORD_NOTES ? 0 : plain.size;
    if (plain.size > ARCHIVE_RECORD_MAX || writer->plain > ARCHIVE_SIZE_MAX)
        writer->error = -EFBIG;
    if (writer->error)
        return;
    // The length of a stream comes before it, so each record is packed whole.
    g_autoptr(GBytes) packed = compressor_run(writer->compressor, plain);
    g_autoptr(GByteArray) record = g_byte_array_new();
    wire_put(record, kind);
    wire_put(record, plain.size);
    wire_put_span(record, span_of_bytes(packed));
    emit(writer, span_of(record));
}

ArchiveWriter *archive_writer_new(int fd)
{
    ArchiveWriter *writer = g_new(ArchiveWriter, 1);
    *writer =
        (ArchiveWriter){.fd = fd,
                        .compressor = compressor_new(),
                        .notes = g_hash_table_new_full(digest_hash, digest_equal, g_free, NULL)};
    sha256_init(&writer->checksum);
    emit(writer, span_of_text(ARCHIVE_MAGIC));
    emit_number(writer, ARCHIVE_FORMAT);
    return writer;
}

void archive_writer_free(ArchiveWriter *writer)
{
    g_hash_table_unref(writer->notes);
    compressor_free(writer->compressor);
    g_free(writer);
}

void archive_write_head(ArchiveWriter *writer, const Settings *settings, const Labels *labels)
{
    g_autoptr(GBytes) encoded = settings_encode(settings);
    g_autoptr(GByteArray) head = g_byte_array_new();
    wire_put_span(head, span_of_bytes(encoded));
    for (LabelId label = DEFAULT_LABEL + 1; label < labels_count(labels); label++)
        wire_put_text(head, labels_name(labels, label));
    emit_record(writer, RECORD_HEAD, span_of(head));
}

bool archive_lacks_notes(const ArchiveWriter *writer, const NotesId *id)
{
    return id->size && !g_hash_table_contains(writer->notes, &id->file);
}

void archive_write_notes(ArchiveWriter *writer, const NotesId *id, Span notes)
{
    g_hash_table_add(writer->notes, g_memdup2(&id->file, sizeof id->file));
    emit_record(writer, RECORD_NOTES, notes);
}

void archive_write_object(ArchiveWriter *writer, const char *path, const Object *object)
{
    g_autoptr(GByteArray) record = g_byte_array_new();
    wire_put_text(record, path);
    object_encode(object, record);
    emit_record(writer, RECORD_OBJECT, span_of(record));
}

int archive_write_end(ArchiveWriter *writer)
{
    emit_number(writer, RECORD_END);
    Digest digest;
    sha256_digest(&writer->checksum, sizeof digest.bytes, digest.bytes);
    emit(writer, (Span){digest.bytes, sizeof digest.bytes});
    return writer->error;
}
