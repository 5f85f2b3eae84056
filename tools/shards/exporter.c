#include "tools/shards/exporter.h"

#include "fs/shards/archive_writer.h"
#include "fs/shards/exchange.h"
#include "merge/base/names.h"
#include "merge/model/reproducible.h"
#include "merge/model/shard.h"
#include "tools/profile/plain_code.h"
#include "tools/profile/profile_store.h"
#include "tools/samples/sampled_profile.h"

#include <sys/mman.h>

static int seal(Exporter *exporter, const char *name)
{
    g_auto(StoreAddress) address = store_address_of(name);
    if (!address.home)
        return 0;
    g_autoptr(json_t) result = NULL;
    TRY(client_request(address.home, "seal", NULL, &result));
    exporter->shard = g_strdup(json_text_at(result, "shard"));
    exporter->unsealed = json_origin_at(result, "origin");
    return 0;
}

// CI jobs all use the same path, so that alone would make one shard of them.
static Origin origin_of_place(const char *path)
{
    struct statx status = {0};
    statx(AT_FDCWD, path, 0, STATX_INO | STATX_BTIME, &status);
    g_autoptr(GByteArray) identity = g_byte_array_new();
    wire_put_text(identity, path);
    wire_put(identity, status.stx_ino);
    wire_put(identity, (uint64_t)status.stx_btime.tv_sec);
    wire_put(identity, status.stx_btime.tv_nsec);
    return fingerprint_of(span_of(identity));
}

int exporter_open(Exporter *exporter, const char *name, const char *as)
{
    TRY(seal(exporter, name));
    TRY(profile_open(name, &exporter->profile));
    const Profile *profile = exporter->profile;
    if (profile->entries->len == 0)
        return profile_require_counts(profile);
    if (as && profile->viewpoint.labels)
        return fail(EINVAL, "--as is for plain directories; %s knows where its counts come from",
                    name);
    // One file or pipe brings many streams in turn, so only its content tells what a stream is.
    exporter->is_final = profile->stream_id && !as;
    if (exporter->is_final) {
        exporter->origin = profile->stream_id;
        exporter->outgrown = g_array_copy(profile->earlier_stream_ids);
        return 0;
    }
    g_autofree char *place = realpath(name, NULL);
    exporter->origin =
        as ? fingerprint_of(span_of_text(as)) : origin_of_place(place ? place : name);
    if (!profile->viewpoint.labels)
        exporter->plain = g_strdup(as ? as : place);
    return 0;
}

int exporter_set_label(Exporter *exporter, const char *label)
{
    if (exporter->profile->viewpoint.labels)
        return fail(EINVAL, "--label is for plain files and streams; %s has labels of its own",
                    exporter->profile->name);
    if (g_str_equal(label, "default"))
        return 0;
    exporter->label = label;
    const uint64_t shift = fingerprint_of(span_of_text(label));
    exporter->origin += shift;
    for (guint i = 0; exporter->outgrown && i < exporter->outgrown->len; i++)
        g_array_index(exporter->outgrown, Origin, i) += shift;
    g_autofree char *plain = exporter->plain;
    exporter->plain = plain ? g_strconcat(plain, "\n", label, NULL) : NULL;
    return 0;
}

int exporter_take_names(Exporter *exporter, const Arguments *arguments)
{
    if (!option_given(arguments, "binary"))
        return 0;
    if (!exporter->origin)
        return fail(EINVAL, "--binary is for plain files, and %s is none", exporter->profile->name);
    exporter->binaries = option_values(arguments, "binary");
    return notes_index_open(arguments, &exporter->names);
}

void exporter_clear(Exporter *exporter)
{
    g_clear_pointer(&exporter->names, notes_index_free);
    g_clear_pointer(&exporter->binaries, g_ptr_array_unref);
    g_clear_pointer(&exporter->profile, profile_free);
    g_clear_pointer(&exporter->outgrown, g_array_unref);
    g_free(exporter->shard);
    g_free(exporter->plain);
}

// Adds the labels in use to `exported`, by name, and returns the new id for each of the profile's.
static LabelId *renumber_labels(const Profile *profile, Labels *exported)
{
    const Viewpoint *viewpoint = &profile->viewpoint;
    if (!viewpoint->labels)
        return NULL;
    LabelId *ids = g_new(LabelId, labels_count(viewpoint->labels));
    for (LabelId id = 0; id < labels_count(viewpoint->labels); id++)
        ids[id] = NO_LABEL;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH (const ProfileEntry, entry, profile->entries) {
        if (!entry->object)
            continue;
        FOR_EACH (const Build, build, entry->object->builds) {
            FOR_EACH (const StoredTally, stored, build->tallies) {
                const LabelId id = stored->key.label;
                if (ids[id] != NO_LABEL ||
                    (viewpoint->only_label != NO_LABEL && id != viewpoint->only_label))
                    continue;
                ids[id] = DEFAULT_LABEL;
                g_ptr_array_add(names, (char *)labels_name(viewpoint->labels, id));
            }
        }
    }
    g_ptr_array_sort(names, by_text);
    FOR_EACH (const char, name, names)
        ids[labels_find(viewpoint->labels, name)] = labels_intern(exported, name);
    return ids;
}

typedef struct {
    const Exporter *exporter;
    const Profile *profile;
    ArchiveWriter *writer;
    const LabelId *labels;
    Reading *reading;
    LabelId plain_label;
    const ReproducibleOrigins *origins; // NULL if all objects keep theirs
} Writing;

static int write_stored_notes(const Writing *writing, const ProfileEntry *entry, const NotesId *id)
{
    if (!archive_lacks_notes(writing->writer, id))
        return 0;
    const ProfileSource *source = &writing->profile->source;
    g_autoptr(GBytes) notes = NULL;
    if (source->read_notes(source->state, &id->file, &notes) < 0)
        return fail(EIO, "cannot read the notes of %s", entry->path);
    archive_write_notes(writing->writer, id, span_of_bytes(notes));
    return 0;
}

static bool has_origin(const Build *build, const StoredTally *stored, const void *origin)
{
    (void)build;
    return tally_key_is_from(stored->key, *(const Origin *)origin);
}

static int by_identity(gconstpointer a, gconstpointer b)
{
    const Build *x = *(Build *const *)a;
    const Build *y = *(Build *const *)b;
    if (x->first_dump != y->first_dump)
        return COMPARE(x->first_dump, y->first_dump);
    return COMPARE(build_id(x), build_id(y));
}

static int copy_stored(const Writing *writing, const ProfileEntry *entry, Object *object)
{
    FOR_EACH (const Build, build, entry->object->builds)
        object_copy_build(object, build, writing->labels);
    object_drop(object, has_origin, &writing->exporter->unsealed);
    object_mark_written(object);
    g_ptr_array_sort(object->builds, by_identity);

    object->on_disk = entry->object->on_disk;
    object_set_code(object, entry->object->code);
    const Choice choice = profile_choose(writing->profile, entry);
    if (object->builds->len == 0 && choice.notes) { // This label never ran the code.
        object->on_disk = *choice.notes;
        object_set_code(object, choice.code);
    }
    TRY(write_stored_notes(writing, entry, &object->on_disk));
    FOR_EACH (const Build, build, object->builds)
        TRY(write_stored_notes(writing, entry, &build->notes));
    return 0;
}

// `path` is relative to the profile, or absolute.
static int write_plain_notes(const Writing *writing, const char *path, NotesId *id)
{
    const int directory = writing->profile->directory_fd;
    g_autoptr(GBytes) file = NULL;
    struct stat status;
    const int read = fstatat(directory, path, &status, 0) < 0
                         ? -errno
                         : read_file_at(directory, path, IMAGE_SIZE_MAX, &file);
    if (read < 0)
        return fail(-read, "%s: %s: %s", writing->profile->name, path, g_strerror(-read));
    g_auto(Notes) notes = {0};
    const ParseError error = notes_parse(&notes, span_of_bytes(file));
    if (error.kind) {
        g_autofree char *cause = parse_error_describe(error);
        return fail(EINVAL, "%s: %s: %s", writing->profile->name, path, cause);
    }
    *id = notes_identify(&notes, span_of_bytes(file));
    id->compiled = time_of(status.st_mtim);
    id->sources = SOURCES_UNSEEN;
    if (archive_lacks_notes(writing->writer, id))
        archive_write_notes(writing->writer, id, span_of_bytes(file));
    return 0;
}

// A file that has grown must get a higher one, even where dates stand still, as in debugfs. So must
// a later file that starts from zero again, and for that one only the date speaks.
static uint64_t sequence_of(const Counts *counts, int64_t time)
{
    return count_add(count_add(counts->arcs, counts->runs), (uint64_t)time);
}

static void name_build(const Exporter *exporter, Reading *reading, Build *build)
{
    if (!build->layout->dialect->format->counts_addresses) {
        build->symbols = function_names_encode(reading_names(reading));
        return;
    }
    for (guint i = 0; i < exporter->binaries->len && !build->symbols; i++) {
        g_autoptr(AddressMap) map =
            sampled_binary_map(&reading->counts, exporter->binaries->pdata[i], &build->stamp);
        build->symbols = map ? address_map_encode(map) : NULL;
    }
}

static int copy_plain(const Writing *writing, const ProfileEntry *entry, Object *object)
{
    Reading *reading = writing->reading;
    if (!reading_load(reading, writing->profile, entry)) {
        reading_complain(reading);
        return -EINVAL;
    }
    if (entry->has_notes) {
        g_autofree char *beside = name_of_notes(entry->path);
        TRY(write_plain_notes(writing, beside, &object->on_disk));
        g_autofree char *path = profile_notes_on_disk(writing->profile, entry);
        object->code = path ? plain_code_describe(path, object->on_disk.stamp) : NULL;
    }
    if (!entry->has_counts)
        return 0;
    reading_find_notes(reading, writing->exporter->names);
    NotesId notes = reading->own_fit == FIT_EXACT ? object->on_disk : (NotesId){0};
    g_autoptr(Code) code = notes.size ? code_ref(object->code) : NULL;
    if (!notes.size && reading->fit == FIT_EXACT && reading->notes_path) {
        TRY(write_plain_notes(writing, reading->notes_path, &notes));
        code = plain_code_describe(reading->notes_path, notes.stamp);
    }

    const int64_t time = MAX(reading->time, 1);
    const TallyKey key = {writing->exporter->origin, writing->plain_label};
    Build *build = object_add_build(object, &reading->counts.layout, reading->counts.stamp, &notes);
    build_set_code(build, code);
    if (writing->exporter->names && !notes.size)
        name_build(writing->exporter, reading, build);
    build_add_counts(build, key, &reading->counts, time);
    build_find_tally(build, key)->sequence =
        writing->exporter->is_final ? 1 : sequence_of(&reading->counts, time);
    return 0;
}

static int write_entry(const Writing *writing, const ProfileEntry *entry)
{
    if (!archive_path_is_valid(entry->path))
        return fail(EINVAL, "%s: %s is not a path that an object can have", writing->profile->name,
                    entry->path);
    if (entry->object && entry->module)
        return fail(EINVAL,
                    "%s has raw files that are not taken in yet; 'gcdafs run %s -- true' does that",
                    writing->profile->name, shell_word(writing->profile->name).text);
    const Choice choice =
        entry->object && writing->origins ? profile_choose(writing->profile, entry) : (Choice){0};
    const bool is_reproducible = choice_is_reproducible(&choice);
    g_autoptr(Object) object =
        is_reproducible ? reproducible_object(writing->origins, &choice) : object_new();
    if (!is_reproducible)
        TRY(entry->object ? copy_stored(writing, entry, object)
                          : copy_plain(writing, entry, object));
    if (object->builds->len || object->on_disk.size)
        archive_write_object(writing->writer, entry->path, object);
    return 0;
}

static ReproducibleOrigins *derive_origins(const Exporter *exporter, const LabelId *labels)
{
    ReproducibleOrigins *origins = reproducible_origins_new(labels, exporter->unsealed);
    FOR_EACH (const ProfileEntry, entry, exporter->profile->entries) {
        const Choice choice =
            entry->object ? profile_choose(exporter->profile, entry) : (Choice){0};
        if (choice_is_reproducible(&choice))
            reproducible_origins_add(origins, entry->path, &choice);
    }
    reproducible_origins_finish(origins);
    return origins;
}

int exporter_write(const Exporter *exporter, int fd, const char *out)
{
    const Profile *profile = exporter->profile;
    g_autoptr(Labels) labels = labels_new();
    g_autofree LabelId *ids = renumber_labels(profile, labels);
    const LabelId plain_label =
        exporter->label ? labels_intern(labels, exporter->label) : DEFAULT_LABEL;
    g_autoptr(Settings) defaults = settings_new();
    g_autoptr(ArchiveWriter) writer = archive_writer_new(fd);
    g_auto(Reading) reading = {.is_thorough = true};
    g_autoptr(ReproducibleOrigins) origins =
        exporter->may_be_reproducible ? derive_origins(exporter, ids) : NULL;
    const Writing writing = {exporter, profile, writer, ids, &reading, plain_label, origins};
    archive_write_head(writer, profile->viewpoint.settings ? profile->viewpoint.settings : defaults,
                       labels);
    FOR_EACH (const ProfileEntry, entry, profile->entries)
        TRY(write_entry(&writing, entry));
    const int status = archive_write_end(writer);
    return status < 0 ? fail(-status, "cannot write %s: %s", out, g_strerror(-status)) : 0;
}

int exporter_write_to_scratch(const Exporter *exporter)
{
    auto_fd fd = open(g_get_tmp_dir(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    g_autofree char *name =
        g_strconcat("an archive in ", fd < 0 ? "memory" : g_get_tmp_dir(), NULL);
    if (fd < 0)
        fd = memfd_create("archive", MFD_CLOEXEC);
    if (fd < 0)
        return fail_errno("cannot make an archive");
    TRY(exporter_write(exporter, fd, name));
    return steal_fd(&fd);
}
