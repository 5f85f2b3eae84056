#include "fs/engine/intake.h"

#include "fs/base/log.h"

#include "fs/engine/edit.h"
#include "fs/engine/engine_private.h"
#include "fs/engine/notes/notes_link.h"
#include "fs/engine/notes/notes_proof.h"
#include "merge/base/names.h"
#include "merge/counts/packing.h"
#include "merge/model/growth.h"

#include <inttypes.h>

#define PACKED_IMAGE_MAX (16 * MIB) // bounds the buffer that the engine keeps

static char *rejected_name(uint64_t number)
{
    return g_strdup_printf(REJECTED_DIRECTORY "/%" PRIu64, number);
}

static bool keep_rejected(const Home *home, uint64_t number, Span image)
{
    g_autofree char *oldest = rejected_name(number - REJECTED_KEPT);
    g_autofree char *name = rejected_name(number);
    unlinkat(home->store, oldest, 0);
    if (image.size == 0)
        return false;
    mkdirat(home->store, REJECTED_DIRECTORY, 0700);
    auto_fd fd = openat(home->store, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return write_all(fd, (Span){image.data, MIN(image.size, REJECTED_SIZE_MAX)}, 0) == 0;
}

int intake_reject(Engine *engine, const Writer *writer, const char *path, Span image,
                  const char *cause)
{
    if (engine_reserve(engine, 0) < 0)
        return -EINVAL;
    const uint64_t number = engine->state.progress.rejected + 1;
    g_autofree char *plain = rejection_detail(path, cause);
    g_autoptr(GString) detail = g_string_new(plain);
    if (keep_rejected(engine->home, number, image))
        g_string_append_printf(detail, "; kept as " STORE_NAME "/" REJECTED_DIRECTORY "/%" PRIu64,
                               number);
    if (engine->source.count)
        engine->source.count(engine->source.context, writer, NULL);
    Writer logged = *writer;
    if (logged.label && strlen(logged.label) > LABEL_SIZE_MAX)
        logged.label = NULL;
    engine_log(engine, EVENT_REJECT, &logged, detail->str, 0);
    if (writer->pid == engine->self.pid)
        return fail(EINVAL, "rejected %s", detail->str);
    return fail(EINVAL, "rejected %s (from %s, pid %d)", detail->str,
                writer->command ? writer->command : "?", writer->pid);
}

static int reject_unparsed(Engine *engine, const Writer *writer, const char *path, Span image,
                           ParseError error)
{
    g_autofree char *cause = parse_error_describe(error);
    return intake_reject(engine, writer, path, image, cause);
}

void intake_leave_out(Engine *engine, const Writer *writer, const char *path, uint32_t version)
{
    const DumpSource *source = &engine->source;
    const bool told =
        source->note_left_out && source->note_left_out(source->context, path, version);
    if (!engine->unknown_versions)
        engine->unknown_versions = g_hash_table_new(NULL, NULL);
    if (!g_hash_table_add(engine->unknown_versions, GUINT_TO_POINTER(version)))
        return;
    g_autofree char *cause = parse_error_describe((ParseError){PARSE_UNKNOWN_VERSION, version});
    g_autofree char *detail = g_strdup_printf(
        "%s is %s; such files are left to their runtime, and their counts are left out", path,
        cause);
    if (engine_reserve(engine, 0) == 0)
        engine_log(engine, EVENT_UNKNOWN, writer, detail, 0);
    if (!told)
        say("%s", detail);
}

ParseError intake_parse_file(Engine *engine, const Writer *writer, const char *path, Span image,
                             Counts *counts)
{
    const ParseError error = format_parse_file(counts, path, image);
    return error.kind == PARSE_NEEDS_NOTES && notes_find_proof(engine, writer, path, counts)
               ? NO_PARSE_ERROR
               : error;
}

bool intake_validate(Engine *engine, const Writer *writer, const char *path, Span image)
{
    g_auto(Counts) counts = {0};
    const ParseError error = intake_parse_file(engine, writer, path, image, &counts);
    if (error.kind)
        reject_unparsed(engine, writer, path, image, error);
    return !error.kind;
}

typedef struct {
    guint index; // past the last for a new build
    bool with_notes;
} BuildPlace;

static bool is_candidate(const Build *build, const Counts *counts)
{
    return build->stamp == counts->stamp && layout_matches(build->layout, &counts->layout);
}

// Where the stamp stays the same from one compilation to the next, an edit can leave no trace in
// the dump. The notes on disk tell that there was one, and the age of the program which side it is
// on.
static BuildPlace find_among_equal_stamps(Engine *engine, Node *node, const Writer *writer,
                                          const Counts *counts)
{
    if (writer->linked >= node->notes_checked)
        notes_refresh(engine, node);
    // Imported notes cannot tell which local build this dump is from.
    if (node->object->on_disk.size && !node->notes.path)
        notes_claim(engine, node, writer, &counts->layout, counts->stamp);

    const GPtrArray *builds = node->object->builds;
    const NotesId *on_disk = &node->object->on_disk;
    guint current = builds->len;
    guint earlier = builds->len;
    for (guint i = 0; i < builds->len; i++) {
        const Build *build = builds->pdata[i];
        if (!is_candidate(build, counts))
            continue;
        if (notes_id_equal(&build->notes, on_disk))
            current = i;
        else if (earlier == builds->len || build->notes.compiled <= writer->linked)
            earlier = i;
    }
    const bool has_earlier = earlier < builds->len;
    if (has_earlier && (writer->linked < on_disk->compiled || (!on_disk->size && node->notes.path)))
        return (BuildPlace){earlier, false};
    const bool fits =
        current < builds->len || notes_claim(engine, node, writer, &counts->layout, counts->stamp);
    const bool outdated = writer->linked < MIN(on_disk->compiled, on_disk->edited);
    return fits && !outdated ? (BuildPlace){current, true} : (BuildPlace){earlier, false};
}

static BuildPlace find_build(Engine *engine, Node *node, const Writer *writer, const Counts *counts)
{
    if (!layout_stamp_is_unique(&counts->layout, counts->stamp))
        return find_among_equal_stamps(engine, node, writer, counts);
    const GPtrArray *builds = node->object->builds;
    for (guint i = builds->len; i-- > 0;)
        if (is_candidate(builds->pdata[i], counts))
            return (BuildPlace){i, false};
    return (BuildPlace){builds->len,
                        notes_claim(engine, node, writer, &counts->layout, counts->stamp)};
}

static GBytes *render(const Counts *counts)
{
    g_autoptr(Tally) tally = tally_new(&counts->layout);
    tally_add_counts(tally, counts);
    return format_write(tally, counts->stamp);
}

// The journal needs a whole image only for the first dump of a build. Returns NULL, or an image
// that it had to make, which the caller frees after applying the change.
static GBytes *set_journal_data(Engine *engine, const Node *node, Change *change)
{
    const Counts *counts = change->parsed;
    const GPtrArray *builds = node->object->builds;
    const Build *build = change->build < builds->len ? builds->pdata[change->build] : NULL;
    const size_t size = counts_size(counts);
    if (build && size <= PACKED_IMAGE_MAX && layout_is_same(build->layout, &counts->layout)) {
        counts_pack(counts, engine->packed);
        if (engine->packed->len < size) {
            change->data = span_of(engine->packed);
            change->flags |= PACKED;
            return NULL;
        }
    }
    GBytes *made = counts->image.size ? NULL : render(counts);
    change->data = made ? span_of_bytes(made) : counts->image;
    return made;
}

// `change.parsed` holds the counts.
static int merge(Engine *engine, const Writer *writer, const char *path, Node *node, Change change)
{
    const BuildPlace place = find_build(engine, node, writer, change.parsed);
    change.op = OP_DUMP;
    change.node = node->id;
    change.build = place.index;
    change.flags |= place.with_notes ? WITH_NOTES : 0;
    g_autoptr(GBytes) made G_GNUC_UNUSED = set_journal_data(engine, node, &change);
    if (engine->source.count)
        engine->source.count(engine->source.context, writer, path);
    const bool lacks_notes = place.index == node->object->builds->len && !place.with_notes;
    TRY(engine_try(engine, change));
    if (lacks_notes)
        notes_adopt(engine, node, false); // It may have been compiled inside the mount.
    return 0;
}

static int find_object(Engine *engine, const Writer *writer, const char *path, const Counts *counts,
                       Node **node)
{
    const Format *format = format_of_name(path);
    if (format && format != counts->layout.dialect->format)
        return reject_unparsed(engine, writer, path, counts->image,
                               format_wrong_name(counts->layout.dialect));
    const int status = format ? edit_object_at(engine, writer, path, node) : -EINVAL;
    if (status == 0 || status == -ENOMEM)
        return status;
    return intake_reject(engine, writer, path, counts->image,
                         status == -EEXIST || status == -ENOTDIR
                             ? "another kind of file has that name, or that of a directory above it"
                             : "not a path that an object can have");
}

static int admit_file(Engine *engine, const Writer *writer, const char *path, Span image,
                      Counts *counts, Node **node)
{
    TRY(engine_reserve(engine, image.size));
    const ParseError error = intake_parse_file(engine, writer, path, image, counts);
    return error.kind ? reject_unparsed(engine, writer, path, image, error)
                      : find_object(engine, writer, path, counts, node);
}

static bool label_is_usable(const Labels *labels, const char *label)
{
    return labels_find(labels, label) != NO_LABEL ||
           (labels_taken(labels) < LABELS_MAX && strlen(label) <= LABEL_SIZE_MAX);
}

// Room for the counts is reserved.
static int take_counts(Engine *engine, const Writer *writer, const char *path, const Counts *counts)
{
    if (!label_is_usable(engine->state.labels, writer->label)) {
        g_autofree char *cause = g_strdup_printf(
            "its label is past the limit of %u bytes or %u labels", LABEL_SIZE_MAX, LABELS_MAX);
        return intake_reject(engine, writer, path, counts->image, cause);
    }
    Node *node = NULL;
    TRY(find_object(engine, writer, path, counts, &node));
    if (!writer->linked && !layout_stamp_is_unique(&counts->layout, counts->stamp))
        return INTAKE_NEEDS_LINKED;
    return merge(engine, writer, path, node,
                 (Change){.parsed = counts,
                          .label = writer->label,
                          .run = writer->run,
                          .pid = (uint64_t)writer->pid,
                          .command = writer->command});
}

int intake_counts(Engine *engine, const Writer *writer, const char *path, const Counts *counts)
{
    TRY(engine_reserve(engine, counts_size(counts)));
    return take_counts(engine, writer, path, counts);
}

int intake_dump(Engine *engine, const Writer *writer, const char *path, Span image)
{
    TRY(engine_reserve(engine, image.size));
    const ParseError error = format_parse_dump(&engine->parsed, image);
    return error.kind ? reject_unparsed(engine, writer, path, image, error)
                      : take_counts(engine, writer, path, &engine->parsed);
}

// Not the program that copies the file, but the file's own age
// tells which build it is from.
static int merge_file(Engine *engine, const Writer *writer, const char *path, Node *node,
                      const Counts *counts, bool from_disk, int64_t time)
{
    Writer source = *writer;
    source.linked = from_disk ? MAX(time, 1) : INT64_MAX;
    return merge(engine, &source, path, node,
                 (Change){.parsed = counts,
                          .ran_at = (uint64_t)time,
                          .flags = UNLOGGED | (from_disk ? WRITTEN_OUT : 0)});
}

int intake_replace(Engine *engine, const Writer *writer, const char *path, Span image,
                   bool from_disk, int64_t time)
{
    Node *node = NULL;
    g_auto(Counts) counts = {0};
    TRY(admit_file(engine, writer, path, image, &counts, &node));
    edit_drop_counts(engine, writer, node, EVENT_REPLACE, from_disk ? KEEP_UNWRITTEN : 0);
    return merge_file(engine, writer, path, node, &counts, from_disk, time);
}

int intake_growth(Engine *engine, const char *path, Span earlier, Span image, int64_t time)
{
    Node *node = NULL;
    g_auto(Counts) counts = {0};
    TRY(admit_file(engine, &engine->self, path, image, &counts, &node));
    g_autoptr(GBytes) growth = NULL;
    if (earlier.size) {
        g_auto(Counts) before = {0};
        if (!format_parse(&before, earlier).kind)
            growth = growth_between(&before, &counts);
        if (!growth)
            return INTAKE_NOT_GROWN;
        image = span_of_bytes(growth);
        TRY(admit_file(engine, &engine->self, path, image, &counts, &node));
    }
    return merge_file(engine, &engine->self, path, node, &counts, true, time);
}
