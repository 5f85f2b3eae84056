#include "fs/shards/archive.h"

#include "fs/base/compression.h"
#include "fs/engine/edit.h"
#include "merge/base/names.h"
#include "merge/counts/packing.h"
#include "merge/formats/format.h"
#include "merge/formats/notes.h"
#include "merge/model/object_codec.h"

#include <inttypes.h>
#include <limits.h>

typedef struct {
    ArchiveRecordKind kind;
    size_t size;
    Span packed;
} PackedRecord;

typedef struct {
    NotesId id; // as far as the content tells
    PackedRecord record;
} ArchivedNotes;

static void archived_object_free(void *data)
{
    ArchivedObject *archived = data;
    object_free(archived->object);
    g_free(archived->path);
    g_free(archived);
}

void archive_free(Archive *archive)
{
    g_hash_table_unref(archive->notes);
    g_ptr_array_unref(archive->objects);
    labels_free(archive->labels);
    g_clear_pointer(&archive->settings, settings_free);
    g_bytes_unref(archive->file);
    g_free(archive);
}

GBytes *archive_notes(const Archive *archive, const Digest *digest)
{
    const ArchivedNotes *notes = g_hash_table_lookup(archive->notes, digest);
    return decompress(notes->record.packed, notes->record.size);
}

bool archive_path_is_valid(const char *path)
{
    if (strlen(path) >= PATH_MAX || !name_is_object(path))
        return false;
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    for (char **name = names; *name; name++)
        if (!node_name_is_valid(*name) || name_is_reserved(*name))
            return false;
    return true;
}

// These give NULL, or what is wrong.

static char *take_head(Archive *archive, Wire *in)
{
    archive->settings = settings_decode(wire_get_span(in));
    while (wire_left(in) > 0) {
        const char *label = wire_get_text(in);
        const LabelId next = labels_count(archive->labels);
        if (labels_intern(archive->labels, label) != next)
            return g_strdup("a label is repeated, or past the limits");
    }
    return archive->settings && !in->failed ? NULL : g_strdup("its settings are malformed");
}

static char *take_notes(Archive *archive, Span file, PackedRecord record)
{
    g_auto(Notes) parsed = {0};
    if (notes_parse(&parsed, file).kind)
        return g_strdup("it holds notes that are no .gcno file");
    ArchivedNotes *notes = g_new(ArchivedNotes, 1);
    *notes = (ArchivedNotes){notes_identify(&parsed, file), record};
    g_hash_table_replace(archive->notes, &notes->id.file, notes);
    return NULL;
}

static bool has_notes(const Archive *archive, const NotesId *id)
{
    const ArchivedNotes *notes = g_hash_table_lookup(archive->notes, &id->file);
    return id->size == 0 || (notes && notes->id.size == id->size && notes->id.stamp == id->stamp &&
                             notes->id.shape == id->shape);
}

static bool has_sound_counts(const Build *build)
{
    g_autoptr(Tally) sum = tally_new(build->layout);
    FOR_EACH (const StoredTally, stored, build->tallies)
        if (stored->key.unwritten || stored->sequence == 0 || stored->sequence > COUNT_MAX ||
            !tally_add_packed(sum, (Span){stored->packed, stored->size}, 1))
            return false;
    return build->first_dump >= 0 && build->first_dump <= build->last_dump &&
           format_can_hold(build->layout);
}

static const char *find_flaw(const Archive *archive, const Object *object)
{
    if (!has_notes(archive, &object->on_disk))
        return "lacks its notes";
    FOR_EACH (const Build, build, object->builds) {
        if (!has_notes(archive, &build->notes) ||
            (build->notes.size && build->notes.stamp != build->stamp))
            return "lacks its notes";
        if (!has_sound_counts(build))
            return "has malformed counts";
    }
    return NULL;
}

static char *take_object(Archive *archive, Wire *in)
{
    const char *path = wire_get_text(in);
    if (!path || !archive_path_is_valid(path))
        return g_strdup_printf("'%.200s' is not a path that an object can have", path ? path : "");
    const GPtrArray *objects = archive->objects;
    if (objects->len &&
        strcmp(((const ArchivedObject *)objects->pdata[objects->len - 1])->path, path) >= 0)
        return g_strdup_printf("%s is repeated or out of order", path);

    const ArchivedObject archived = {g_strdup(path),
                                     object_decode(in, labels_count(archive->labels))};
    g_ptr_array_add(archive->objects, g_memdup2(&archived, sizeof archived));
    const char *flaw =
        in->failed || wire_left(in) ? "is malformed" : find_flaw(archive, archived.object);
    return flaw ? g_strdup_printf("%s %s", path, flaw) : NULL;
}

static char *take_record(Archive *archive, PackedRecord record)
{
    if ((record.kind == RECORD_HEAD) != !archive->settings)
        return g_strdup("its records are out of order");
    g_autoptr(GBytes) plain = decompress(record.packed, record.size);
    if (!plain)
        return g_strdup("a record cannot be decompressed");
    Wire in = wire_open(span_of_bytes(plain));
    if (record.kind == RECORD_NOTES)
        return take_notes(archive, span_of_bytes(plain), record);
    return record.kind == RECORD_HEAD ? take_head(archive, &in) : take_object(archive, &in);
}

static bool next_record(Wire *in, PackedRecord *record)
{
    record->kind = (ArchiveRecordKind)wire_get_up_to(in, RECORD_OBJECT);
    if (record->kind == RECORD_END)
        return false;
    record->size = wire_get(in);
    record->packed = wire_get_span(in);
    return !in->failed;
}

// Decompresses nothing, so what is too large is refused at once.
static char *check_sizes(Wire in)
{
    size_t total = 0;
    for (PackedRecord record; next_record(&in, &record);) {
        total += record.kind == RECORD_NOTES ? 0 : record.size;
        if (record.size > ARCHIVE_RECORD_MAX || total > ARCHIVE_SIZE_MAX)
            return g_strdup_printf("it is past the limit of %zu MiB in a record or %zu MiB in all",
                                   ARCHIVE_RECORD_MAX / MIB, ARCHIVE_SIZE_MAX / MIB);
    }
    return in.failed || wire_left(&in) ? g_strdup("its records are malformed") : NULL;
}

static char *open_records(Span file, Wire *records)
{
    if (file.size < ARCHIVE_MAGIC_SIZE || memcmp(file.data, ARCHIVE_MAGIC, ARCHIVE_MAGIC_SIZE) != 0)
        return g_strdup("it is not a gcdafs archive");
    *records = wire_open((Span){file.data + ARCHIVE_MAGIC_SIZE, file.size - ARCHIVE_MAGIC_SIZE});
    const uint64_t format = wire_get(records);
    if (format > ARCHIVE_FORMAT)
        return g_strdup_printf("it has format %" PRIu64 ", which needs a newer gcdafs", format);
    if (format == 0 || wire_left(records) < sizeof(Digest))
        return g_strdup("it is damaged or cut short");
    records->end -= sizeof(Digest);
    if (!digest_is_of((const Digest *)records->end, (Span){file.data, file.size - sizeof(Digest)}))
        return g_strdup("it is damaged or cut short: the checksum is wrong");
    return check_sizes(*records);
}

Archive *archive_parse(GBytes *file, char **problem)
{
    g_autoptr(Archive) archive = g_new(Archive, 1);
    *archive = (Archive){g_bytes_ref(file), NULL, labels_new(),
                         g_ptr_array_new_with_free_func(archived_object_free),
                         g_hash_table_new_full(digest_hash, digest_equal, NULL, g_free)};
    Wire in = {0};
    *problem = open_records(span_of_bytes(file), &in);
    for (PackedRecord record; !*problem && next_record(&in, &record);)
        *problem = take_record(archive, record);
    if (!*problem && !archive->settings)
        *problem = g_strdup("it has no records");
    return *problem ? NULL : g_steal_pointer(&archive);
}
