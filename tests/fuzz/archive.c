// Archives. No mutation survives a checksum or zlib, so the input is wrapped in them here: once as
// the records themselves, and once as a list of kinds and plain contents.
#include "fs/shards/archive.h"
#include "fs/base/compression.h"
#include "fs/base/system.h"
#include "merge/formats/notes.h"
#include "merge/model/object_codec.h"
#include "merge/model/shard.h"
#include "tests/fuzz/support.h"

#include <sys/mman.h>

static Compressor *compressor;
static GByteArray *sample_notes;

static void put_record(GByteArray *out, ArchiveRecordKind kind, Span content)
{
    wire_put(out, kind);
    wire_put_span(out, content);
}

static void seed_with_dump(Span image)
{
    g_auto(Counts) dump = {0};
    g_assert(!format_parse(&dump, image).kind);
    g_autoptr(GByteArray) head = g_byte_array_new();
    wire_put_span(head, (Span){NULL, 0});
    wire_put_text(head, "unit");
    g_autoptr(GByteArray) seed = g_byte_array_new();
    put_record(seed, RECORD_HEAD, span_of(head));

    g_autoptr(Object) object = object_new();
    g_auto(Notes) notes = {0};
    g_assert(!notes_parse(&notes, span_of(sample_notes)).kind);
    if (notes.stamp == dump.stamp) {
        object->on_disk = notes_identify(&notes, span_of(sample_notes));
        put_record(seed, RECORD_NOTES, span_of(sample_notes));
    }
    Build *build = object_add_build(object, &dump.layout, dump.stamp, &object->on_disk);
    build_add_counts(build, (TallyKey){7, 0}, &dump, 1);
    build_add_counts(build, (TallyKey){7, 1}, &dump, 2);
    build->code = fuzz_code(&dump.layout, 0);
    object->code = fuzz_code(&dump.layout, 1);
    g_autoptr(GByteArray) record = g_byte_array_new();
    wire_put_text(record, "a/x.gcda");
    object_encode(object, record);
    put_record(seed, RECORD_OBJECT, span_of(record));
    fuzz_seed(span_of(seed));
}

static void keep_notes(Span file)
{
    wire_put_raw(sample_notes, file.data, file.size);
}

void fuzz_start(void)
{
    compressor = compressor_new();
    sample_notes = g_byte_array_new();
    fuzz_each_sample("gcc12/coverage/sample.gcno", keep_notes);
    fuzz_each_sample("*/*/run-a.gcda", seed_with_dump);
}

static void use_notes(const Archive *archive, const NotesId *id)
{
    g_autoptr(GBytes) notes = id->size ? archive_notes(archive, &id->file) : NULL;
    g_assert(!id->size || g_bytes_get_size(notes) == id->size);
}

static void use(const Archive *archive, const Object *object)
{
    use_notes(archive, &object->on_disk);
    g_autoptr(Object) joined = object_new();
    FOR_EACH (const Build, build, object->builds) {
        use_notes(archive, &build->notes);
        object_join(joined, build);
        g_assert(!build_gains_from(object_find_build(joined, build), build));
    }
    fuzz_render(object, archive->labels);
    fuzz_render(joined, archive->labels);
}

static void parse_records(Span records)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    wire_put_raw(bytes, ARCHIVE_MAGIC, ARCHIVE_MAGIC_SIZE);
    wire_put(bytes, ARCHIVE_FORMAT);
    wire_put_raw(bytes, records.data, records.size);
    wire_put(bytes, RECORD_END);
    const Digest digest = digest_of(span_of(bytes));
    wire_put_raw(bytes, &digest, sizeof digest);

    auto_fd file = memfd_create("archive", MFD_CLOEXEC);
    g_assert(write_all(file, span_of(bytes), 0) == 0);
    g_autofree char *problem = NULL;
    g_autoptr(Archive) archive = archive_open(file, ARCHIVE_ON_DISK, &problem);
    g_assert(!archive != !problem);
    if (!archive)
        return;
    FOR_EACH (const ArchivedObject, archived, archive->objects) {
        g_autoptr(Object) object = archive_object(archive, archived);
        g_assert(object);
        use(archive, object);
    }
}

void fuzz_one(Span input)
{
    parse_records(input);
    g_autoptr(GByteArray) records = g_byte_array_new();
    for (Wire in = wire_open(input); wire_left(&in) > 0;) {
        wire_put(records, wire_get(&in));
        const Span plain = wire_get_span(&in);
        g_autoptr(GByteArray) packed = g_bytes_unref_to_array(compressor_run(compressor, plain));
        // A long stream is read in another way, and what follows its end is ignored.
        static const uint8_t padding[ARCHIVE_PIECE_SIZE];
        if (input.size % 2 && records->len < 3 * sizeof padding)
            wire_put_raw(packed, padding, sizeof padding);
        wire_put(records, plain.size);
        wire_put_span(records, span_of(packed));
    }
    parse_records(span_of(records));
}
