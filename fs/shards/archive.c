#include "fs/shards/archive.h"

#include "fs/base/system.h"
#include "fs/engine/edit.h"
#include "merge/base/names.h"
#include "merge/counts/packing.h"
#include "merge/formats/format.h"
#include "merge/formats/notes.h"
#include "merge/model/object_codec.h"

#include <limits.h>

typedef struct {
    NotesId id; // as far as the content tells
    ArchiveRecord record;
} ArchivedNotes;

static void archived_object_free(void *data)
{
    ArchivedObject *archived = data;
    g_clear_pointer(&archived->object, object_free);
    g_free(archived->path);
    g_free(archived);
}

void archive_free(Archive *archive)
{
    g_hash_table_unref(archive->notes);
    g_ptr_array_unref(archive->objects);
    labels_free(archive->labels);
    g_clear_pointer(&archive->settings, settings_free);
    close_fd(&archive->fd);
    g_free(archive);
}

static GBytes *unpack_again(const Archive *archive, const ArchiveRecord *record)
{
    uint32_t checksum = 0;
    g_autoptr(GBytes) plain = archive_file_unpack(&(ArchiveFile){archive->fd}, record, &checksum);
    return checksum == record->checksum ? g_steal_pointer(&plain) : NULL;
}

Object *archive_object(const Archive *archive, const ArchivedObject *archived)
{
    g_autoptr(GBytes) plain = unpack_again(archive, &archived->record);
    if (!plain)
        return NULL;
    Wire in = wire_open(span_of_bytes(plain));
    wire_get_text(&in);
    g_autoptr(Object) object = object_decode(&in, labels_count(archive->labels));
    return in.failed ? NULL : g_steal_pointer(&object);
}

GBytes *archive_notes(const Archive *archive, const Digest *digest)
{
    const ArchivedNotes *notes = g_hash_table_lookup(archive->notes, digest);
    return notes ? unpack_again(archive, &notes->record) : NULL;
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

static char *take_notes(Archive *archive, Span file, ArchiveRecord record)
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

static char *take_object(Archive *archive, Wire *in, ArchiveRecord record, ArchiveKeeping keeping)
{
    const char *path = wire_get_text(in);
    if (!path || !archive_path_is_valid(path))
        return g_strdup_printf("'%.200s' is not a path that an object can have", path ? path : "");
    const GPtrArray *objects = archive->objects;
    if (objects->len &&
        strcmp(((const ArchivedObject *)objects->pdata[objects->len - 1])->path, path) >= 0)
        return g_strdup_printf("%s is repeated or out of order", path);

    g_autoptr(Object) object = object_decode(in, labels_count(archive->labels));
    const char *flaw = in->failed || wire_left(in) ? "is malformed" : find_flaw(archive, object);
    if (flaw)
        return g_strdup_printf("%s %s", path, flaw);
    const bool has_counts = object->builds->len > 0;
    const ArchivedObject archived = {g_strdup(path), record, has_counts,
                                     keeping == ARCHIVE_IN_MEMORY ? g_steal_pointer(&object)
                                                                  : NULL};
    g_ptr_array_add(archive->objects, g_memdup2(&archived, sizeof archived));
    return NULL;
}

static char *take_record(Archive *archive, ArchiveFile *file, ArchiveRecord record,
                         ArchiveKeeping keeping)
{
    if ((record.kind == RECORD_HEAD) != !archive->settings)
        return g_strdup("its records are out of order");
    g_autoptr(GBytes) plain = archive_file_unpack(file, &record, &record.checksum);
    if (!plain)
        return g_strdup("a record cannot be decompressed");
    Wire in = wire_open(span_of_bytes(plain));
    if (record.kind == RECORD_NOTES)
        return take_notes(archive, span_of_bytes(plain), record);
    return record.kind == RECORD_HEAD ? take_head(archive, &in)
                                      : take_object(archive, &in, record, keeping);
}

static char *take_records(Archive *archive, ArchiveFile *file, ArchiveKeeping keeping)
{
    FileRange rest = {0};
    char *problem = archive_file_check(file, &rest);
    for (ArchiveRecord record; !problem;) {
        if (!archive_file_next(file, &rest, &record) || record.size > ARCHIVE_RECORD_MAX)
            return g_strdup("it changed while it was read");
        if (record.kind == RECORD_END)
            return archive->settings ? NULL : g_strdup("it has no records");
        problem = take_record(archive, file, record, keeping);
    }
    return problem;
}

Archive *archive_open(int fd, ArchiveKeeping keeping, char **problem)
{
    g_autoptr(Archive) archive = g_new(Archive, 1);
    *archive =
        (Archive){-1, NULL, labels_new(), g_ptr_array_new_with_free_func(archived_object_free),
                  g_hash_table_new_full(digest_hash, digest_equal, NULL, g_free)};
    archive->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    ArchiveFile file = {archive->fd, archive->fd < 0 ? errno : 0};
    *problem = file.error ? NULL : take_records(archive, &file, keeping);
    if (file.error) {
        g_free(*problem);
        *problem = g_strconcat("it cannot be read: ", g_strerror(file.error), NULL);
    }
    return *problem ? NULL : g_steal_pointer(&archive);
}
