#include "fs/engine/intake.h"

#include "fs/base/log.h"

#include "fs/engine/edit.h"
#include "fs/notes/notes_link.h"
#include "fs/run/collector.h"
#include "merge/base/names.h"
#include "merge/counts/dump_pack.h"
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
    const uint64_t number = engine->state.counters.rejected + 1;
    g_autoptr(GString) detail = g_string_new(NULL);
    g_string_printf(detail, "%.4096s: %s", path, cause);
    if (keep_rejected(engine->home, number, image))
        g_string_append_printf(detail, "; kept as " STORE_NAME "/" REJECTED_DIRECTORY "/%" PRIu64,
                               number);
    if (engine->collector)
        collector_count(engine->collector, writer, NULL);
    Writer logged = *writer;
    if (logged.label && strlen(logged.label) > LABEL_SIZE_MAX)
        logged.label = NULL;
    engine_log(engine, EVENT_REJECT, &logged, detail->str, 0);
    if (writer->pid == engine->self.pid)
        return fail(EINVAL, "rejected %s", detail->str);
    return fail(EINVAL, "rejected %s (from %s, pid %d)", detail->str,
                writer->command ? writer->command : "?", writer->pid);
}

int intake_note_refusal(Engine *engine, int status)
{
    if (status != -ENOSPC && status != -EDQUOT && status != -EIO && status != -ENOMEM)
        return status;
    engine->refusals.last = now();
    if (!engine->refusals.error)
        engine->refusals.first = engine->refusals.last;
    engine->refusals.error = status;
    return status;
}

void intake_log_refusals(Engine *engine)
{
    if (!engine->refusals.error || engine_reserve(engine, 0) < 0)
        return;
    g_autofree char *cause = g_strdup_printf(
        "dumps were refused from %s to %s: %s", time_text(engine->refusals.first).text,
        time_text(engine->refusals.last).text, strerror(-engine->refusals.error));
    Writer writers = engine->self;
    writers.command = "programs";
    intake_reject(engine, &writers, "*", (Span){NULL, 0}, cause);
    engine->refusals.error = 0;
}

bool intake_validate(Engine *engine, const Writer *writer, const char *path, Span image)
{
    const Fault fault = dump_parse(&engine->state.scratch, image);
    if (!fault.kind)
        return true;
    g_autofree char *cause = fault_describe(fault);
    intake_reject(engine, writer, path, image, cause);
    return false;
}

typedef struct {
    guint index; // past the last for a new build
    bool with_notes;
} Target;

static bool is_candidate(const Build *build, const Dump *dump)
{
    return build->stamp == dump->stamp && layout_matches(build->layout, &dump->layout);
}

// Where the stamp stays the same from one compilation to the next, an edit can leave no trace in
// the dump. The notes on disk tell that there was one, and the age of the program which side it is
// on.
static Target find_among_equal_stamps(Engine *engine, Node *node, const Writer *writer,
                                      const Dump *dump)
{
    if (writer->linked >= node->notes_checked)
        notes_refresh(engine, node);
    if (node->object->on_disk.size && !node->notes.path) // imported, so no witness of this dump
        notes_claim(engine, node, writer, &dump->layout, dump->stamp);

    const GPtrArray *builds = node->object->builds;
    const NotesId *on_disk = &node->object->on_disk;
    guint current = builds->len;
    guint earlier = builds->len;
    for (guint i = 0; i < builds->len; i++) {
        const Build *build = builds->pdata[i];
        if (!is_candidate(build, dump))
            continue;
        if (notes_id_equal(&build->notes, on_disk))
            current = i;
        else if (earlier == builds->len || build->notes.compiled <= writer->linked)
            earlier = i;
    }
    const bool has_earlier = earlier < builds->len;
    if (has_earlier && (writer->linked < on_disk->compiled || (!on_disk->size && node->notes.path)))
        return (Target){earlier, false};
    const bool fits =
        current < builds->len || notes_claim(engine, node, writer, &dump->layout, dump->stamp);
    const bool outdated = writer->linked < MIN(on_disk->compiled, on_disk->edited);
    return fits && !outdated ? (Target){current, true} : (Target){earlier, false};
}

static Target find_build(Engine *engine, Node *node, const Writer *writer, const Dump *dump)
{
    if (!layout_stamp_is_unique(&dump->layout, dump->stamp))
        return find_among_equal_stamps(engine, node, writer, dump);
    const GPtrArray *builds = node->object->builds;
    for (guint i = builds->len; i-- > 0;)
        if (is_candidate(builds->pdata[i], dump))
            return (Target){i, false};
    return (Target){builds->len, notes_claim(engine, node, writer, &dump->layout, dump->stamp)};
}

// After a build's first dump, the journal needs only the counts.
static void shorten(Engine *engine, const Node *node, Change *change)
{
    const GPtrArray *builds = node->object->builds;
    const Build *build = change->build < builds->len ? builds->pdata[change->build] : NULL;
    if (!build || change->data.size > PACKED_IMAGE_MAX ||
        !layout_is_same(build->layout, &change->parsed->layout))
        return;
    dump_pack(change->parsed, change->data.size, engine->packed);
    if (engine->packed->len < change->data.size) {
        change->data = span_of(engine->packed);
        change->flags |= PACKED;
    }
}

// The image is parsed, in the state's scratch.
static int merge(Engine *engine, const Writer *writer, const char *path, Node *node, Change change)
{
    const Dump *dump = &engine->state.scratch;
    const Target target = find_build(engine, node, writer, dump);
    change.op = OP_DUMP;
    change.node = node->id;
    change.build = target.index;
    change.flags |= target.with_notes ? WITH_NOTES : 0;
    change.parsed = dump;
    shorten(engine, node, &change);
    if (engine->collector)
        collector_count(engine->collector, writer, path);
    const bool lacks_notes = target.index == node->object->builds->len && !target.with_notes;
    TRY(engine_apply(engine, change));
    if (lacks_notes)
        notes_adopt(engine, node, false); // it may have been compiled inside the mount
    return 0;
}

static int admit(Engine *engine, const Writer *writer, const char *path, Span image, Node **node)
{
    TRY(engine_reserve(engine, image.size));
    if (!intake_validate(engine, writer, path, image))
        return -EINVAL;
    const int status = name_is_object(path) ? edit_object_at(engine, writer, path, node) : -EINVAL;
    if (status == 0 || status == -ENOMEM)
        return status;
    return intake_reject(engine, writer, path, image,
                         status == -EEXIST || status == -ENOTDIR
                             ? "another kind of file has that name, or that of a directory above it"
                             : "not a path that an object can have");
}

static bool label_is_usable(const Labels *labels, const char *label)
{
    return labels_find(labels, label) != NO_LABEL ||
           (labels_taken(labels) < LABELS_MAX && strlen(label) <= LABEL_SIZE_MAX);
}

int intake_dump(Engine *engine, const Writer *writer, const char *path, Span image)
{
    if (!label_is_usable(engine->state.labels, writer->label)) {
        g_autofree char *cause = g_strdup_printf(
            "its label is past the limit of %u bytes or %u labels", LABEL_SIZE_MAX, LABELS_MAX);
        return intake_reject(engine, writer, path, image, cause);
    }
    Node *node = NULL;
    TRY(admit(engine, writer, path, image, &node));
    const Dump *dump = &engine->state.scratch;
    if (!writer->linked && !layout_stamp_is_unique(&dump->layout, dump->stamp))
        return INTAKE_NEEDS_LINKED;
    return merge(engine, writer, path, node,
                 (Change){.data = image,
                          .label = writer->label,
                          .key = writer->run,
                          .pid = (uint64_t)writer->pid,
                          .command = writer->command});
}

// Not the program that copies the file, but the file's own age tells which build it is from.
static int merge_file(Engine *engine, const Writer *writer, const char *path, Node *node,
                      Span image, bool from_disk, int64_t time)
{
    Writer source = *writer;
    source.linked = from_disk ? MAX(time, 1) : INT64_MAX;
    return merge(engine, &source, path, node,
                 (Change){.data = image,
                          .number = (uint64_t)time,
                          .flags = UNLOGGED | (from_disk ? WRITTEN_OUT : 0)});
}

int intake_replace(Engine *engine, const Writer *writer, const char *path, Span image,
                   bool from_disk, int64_t time)
{
    Node *node = NULL;
    TRY(admit(engine, writer, path, image, &node));
    edit_drop_counts(engine, writer, node, EVENT_REPLACE, from_disk ? SPARE_FRESH : 0);
    return merge_file(engine, writer, path, node, image, from_disk, time);
}

int intake_growth(Engine *engine, const char *path, Span earlier, Span image, int64_t time)
{
    Node *node = NULL;
    TRY(admit(engine, &engine->self, path, image, &node));
    g_autoptr(GBytes) growth = NULL;
    if (earlier.size) {
        g_auto(Dump) before = {0};
        if (!dump_parse(&before, earlier).kind)
            growth = growth_between(&before, &engine->state.scratch);
        if (!growth)
            return INTAKE_NOT_GROWN;
        image = span_of_bytes(growth);
        TRY(admit(engine, &engine->self, path, image, &node));
    }
    return merge_file(engine, &engine->self, path, node, image, true, time);
}
