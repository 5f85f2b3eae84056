#include "fs/engine/intake.h"

#include "fs/base/log.h"

#include "fs/engine/edit.h"
#include "fs/engine/engine_private.h"
#include "fs/engine/notes/notes_link.h"
#include "fs/engine/notes/notes_proof.h"
#include "fs/engine/notes/notes_search.h"
#include "fs/engine/rerun.h"
#include "merge/base/names.h"
#include "merge/counts/packing.h"
#include "merge/formats/modules.h"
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

void intake_count(Engine *engine, const Writer *writer, const char *path)
{
    if (engine->source.count)
        engine->source.count(engine->source.context, writer, path);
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
    intake_count(engine, writer, NULL);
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

// Counts on their way into an object.
typedef struct {
    Engine *engine;
    const Writer *writer;
    const char *path;
    const Counts *counts;
    const IntakeGate *gate; // may be NULL
    NotesSearch *search;    // NULL until there has been one
    bool has_waited;
    IntakeTarget *target; // If it is not NULL, it gets where the counts went.
    GBytes *symbols;      // for a new build, or NULL
} Arrival;

static void arrival_clear(Arrival *arrival)
{
    g_clear_pointer(&arrival->search, notes_search_free);
    g_bytes_unref(arrival->symbols);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arrival, arrival_clear)

typedef struct {
    guint index; // past the last for a new build
    bool with_notes;
    bool needs_search; // only notes on disk can tell
} BuildMatch;

static bool is_candidate(const Build *build, const Counts *counts)
{
    return build->stamp == counts->stamp && layout_matches(build->layout, &counts->layout);
}

// The match is `index` if the notes on disk fit the counts, and else `otherwise`.
static BuildMatch match_by_notes(const Arrival *arrival, Node *node, guint index, guint otherwise)
{
    const bool fits = arrival->search && notes_claim(arrival->engine, node, arrival->search);
    return (BuildMatch){fits ? index : otherwise, fits, !arrival->search};
}

// Where the stamp stays the same from one compilation to the next, an edit can leave no trace in
// the dump. The notes on disk tell that there was one, and the age of the program which side it is
// on.
static BuildMatch find_among_equal_stamps(const Arrival *arrival, Node *node)
{
    // Imported notes cannot tell which local build this dump is from.
    if (node->object->on_disk.size && !node->notes.path) {
        if (!arrival->search)
            return (BuildMatch){.needs_search = true};
        notes_claim(arrival->engine, node, arrival->search);
    }

    const int64_t linked = arrival->writer->linked;
    const GPtrArray *builds = node->object->builds;
    const NotesId *on_disk = &node->object->on_disk;
    guint current = builds->len;
    guint earlier = builds->len;
    for (guint i = 0; i < builds->len; i++) {
        const Build *build = builds->pdata[i];
        if (!is_candidate(build, arrival->counts))
            continue;
        if (notes_id_equal(&build->notes, on_disk))
            current = i;
        else if (earlier == builds->len || build->notes.compiled <= linked)
            earlier = i;
    }
    const bool has_earlier = earlier < builds->len;
    if (has_earlier && (linked < on_disk->compiled || (!on_disk->size && node->notes.path)))
        return (BuildMatch){earlier};
    // With no other build to belong to, an old date proves nothing: the tree may have been
    // unpacked.
    return current < builds->len ? (BuildMatch){current, true}
                                 : match_by_notes(arrival, node, current, earlier);
}

// Without a search it changes nothing.
static BuildMatch find_build(const Arrival *arrival, Node *node)
{
    const Counts *counts = arrival->counts;
    if (layout_is_module(&counts->layout))
        return (BuildMatch){
            module_watch_find_build(arrival->engine, arrival->writer, node->object, counts)};
    if (!layout_stamp_is_unique(&counts->layout, counts->stamp))
        return find_among_equal_stamps(arrival, node);
    const GPtrArray *builds = node->object->builds;
    for (guint i = builds->len; i-- > 0;)
        if (is_candidate(builds->pdata[i], counts))
            return (BuildMatch){i};
    return match_by_notes(arrival, node, builds->len, builds->len);
}

static int prepare_to_wait(Arrival *arrival)
{
    if (!arrival->has_waited && arrival->gate && !arrival->gate->may_wait(arrival->gate->context))
        return INTAKE_WOULD_WAIT;
    arrival->has_waited = true;
    return 0;
}

static Node *object_at(const Arrival *arrival)
{
    Node *node = tree_find(engine_tree(arrival->engine), arrival->path);
    return node && node->object ? node : NULL;
}

// Whether the program may be from a compilation that only newer notes would show.
static bool may_be_newer_than_notes(const Arrival *arrival, const Node *node)
{
    return node->notes.path && arrival->writer->linked >= node->notes_checked &&
           !layout_stamp_is_unique(&arrival->counts->layout, arrival->counts->stamp);
}

// Gives the object, or NULL if there is none yet. Waits, if its notes may be out of date.
static int find_with_current_notes(Arrival *arrival, Node **node)
{
    const Counts *counts = arrival->counts;
    *node = object_at(arrival);
    if (!*node || !may_be_newer_than_notes(arrival, *node))
        return 0;
    TRY(prepare_to_wait(arrival));
    notes_refresh(arrival->engine, (*node)->id);
    *node = object_at(arrival);
    return engine_reserve(arrival->engine, counts_size(counts));
}

static int reserve_room(const Arrival *arrival)
{
    return engine_reserve(arrival->engine,
                          counts_size(arrival->counts) +
                              (arrival->symbols ? g_bytes_get_size(arrival->symbols) : 0));
}

// Waits.
static int search_for_notes(Arrival *arrival)
{
    const Counts *counts = arrival->counts;
    if (!counts->layout.dialect->format->notes || !path_is_plain(arrival->path))
        return 0;
    TRY(prepare_to_wait(arrival));
    arrival->search = notes_search(arrival->engine, arrival->path, arrival->writer, &counts->layout,
                                   counts->stamp);
    if (!notes_search_succeeded(arrival->search))
        arrival->symbols =
            programs_name_functions(arrival->engine, arrival->writer, &counts->layout);
    return reserve_room(arrival);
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

static int merge(const Arrival *arrival, Node *node, BuildMatch match, Change change)
{
    Engine *engine = arrival->engine;
    change.op = OP_DUMP;
    change.parsed = arrival->counts;
    change.node = node->id;
    change.build = match.index;
    change.kind = arrival->writer->ending;
    change.flags |= match.with_notes ? WITH_NOTES : 0;
    if (arrival->symbols && match.index == node->object->builds->len)
        change.extra = span_of_bytes(arrival->symbols);
    g_autoptr(GBytes) made G_GNUC_UNUSED = set_journal_data(engine, node, &change);
    intake_count(engine, arrival->writer, arrival->path);
    const bool lacks_notes = match.index == node->object->builds->len && !match.with_notes;
    TRY(engine_try(engine, change));
    if (arrival->target)
        *arrival->target =
            (IntakeTarget){node->id, match.index, node->object->builds->pdata[match.index]};
    if (layout_is_module(&arrival->counts->layout))
        module_watch_bind(engine, arrival->writer, node, match.index);
    else if (lacks_notes)
        notes_adopt_beside(engine, node); // It may have been compiled inside the mount.
    return 0;
}

static int reject_arrival(const Arrival *arrival, const char *cause)
{
    return intake_reject(arrival->engine, arrival->writer, arrival->path, arrival->counts->image,
                         cause);
}

#define NO_PATH_OF_AN_OBJECT "not a path that an object can have"

static int check_name(const Arrival *arrival)
{
    const Counts *counts = arrival->counts;
    const Format *format = format_of_name(arrival->path);
    if (format && format != counts->layout.dialect->format)
        return reject_unparsed(arrival->engine, arrival->writer, arrival->path, counts->image,
                               format_wrong_name(counts->layout.dialect));
    return format ? 0 : reject_arrival(arrival, NO_PATH_OF_AN_OBJECT);
}

static int find_or_make_object(const Arrival *arrival, Node **node)
{
    const int status = edit_object_at(arrival->engine, arrival->writer, arrival->path, node);
    if (status == 0 || status == -ENOMEM)
        return status;
    return reject_arrival(
        arrival, status == -EEXIST || status == -ENOTDIR
                     ? "another kind of file has that name, or that of a directory above it"
                     : NO_PATH_OF_AN_OBJECT);
}

static bool has_room_for_label(const Engine *engine, const char *label)
{
    const Labels *labels = engine->state.labels;
    return !label || (labels_taken(labels) < LABELS_MAX && strlen(label) <= LABEL_SIZE_MAX) ||
           labels_find(labels, label) != NO_LABEL;
}

static int reject_label(Engine *engine, const Writer *writer, const char *path, Span image)
{
    g_autofree char *cause = g_strdup_printf("its label is past the limit of %u bytes or %u labels",
                                             LABEL_SIZE_MAX, LABELS_MAX);
    return intake_reject(engine, writer, path, image, cause);
}

// Room for the counts is reserved. Waits, before it changes them.
static int add_to_object(Arrival *arrival, Change change)
{
    Node *node = NULL;
    TRY(find_with_current_notes(arrival, &node));
    const BuildMatch match = node ? find_build(arrival, node) : (BuildMatch){.needs_search = true};
    if (match.needs_search)
        TRY(search_for_notes(arrival));
    if (!has_room_for_label(arrival->engine, change.label))
        return reject_label(arrival->engine, arrival->writer, arrival->path,
                            arrival->counts->image);
    if (!match.needs_search)
        return merge(arrival, node, match, change);
    TRY(find_or_make_object(arrival, &node));
    return merge(arrival, node, find_build(arrival, node), change);
}

// Waits. `stamped` shares the memory of the counts that came.
static int stamp_samples(Arrival *arrival, Counts *stamped)
{
    TRY(prepare_to_wait(arrival));
    *stamped = *arrival->counts;
    stamped->image = (Span){NULL, 0};
    stamped->stamp = programs_stamp_samples(arrival->engine, arrival->writer, arrival->path,
                                            &stamped->layout, &arrival->symbols);
    arrival->counts = stamped;
    return reserve_room(arrival);
}

static int take_counts(Engine *engine, const Writer *writer, const char *path, const Counts *counts,
                       const IntakeGate *gate)
{
    g_auto(Arrival) arrival = {engine, writer, path, counts, gate};
    TRY(check_name(&arrival));
    const bool lacks_stamp = counts->layout.dialect->format->counts_addresses && !counts->stamp;
    if (!writer->linked && (lacks_stamp || !layout_stamp_is_unique(&counts->layout, counts->stamp)))
        return INTAKE_NEEDS_LINKED;
    Counts stamped;
    if (lacks_stamp)
        TRY(stamp_samples(&arrival, &stamped));
    rerun_prepare(engine, writer);
    return add_to_object(&arrival, (Change){.label = writer->label,
                                            .run = writer->run,
                                            .pid = (uint64_t)writer->pid,
                                            .command = writer->command});
}

int intake_counts(Engine *engine, const Writer *writer, const char *path, const Counts *counts)
{
    TRY(engine_reserve(engine, counts_size(counts)));
    return take_counts(engine, writer, path, counts, NULL);
}

int intake_dump(Engine *engine, const Writer *writer, const char *path, Span image)
{
    return intake_dump_through(engine, writer, path, image, NULL);
}

int intake_dump_through(Engine *engine, const Writer *writer, const char *path, Span image,
                        const IntakeGate *gate)
{
    TRY(engine_reserve(engine, image.size));
    Counts *counts = engine->parsed ? g_steal_pointer(&engine->parsed) : g_new0(Counts, 1);
    const ParseError error = format_parse_dump(counts, image);
    const int status = error.kind ? reject_unparsed(engine, writer, path, image, error)
                                  : take_counts(engine, writer, path, counts, gate);
    if (engine->parsed) { // Another dump has come and gone while this one waited.
        counts_clear(engine->parsed);
        g_free(engine->parsed);
    }
    engine->parsed = counts;
    return status;
}

bool intake_find_target(Engine *engine, const Writer *writer, const char *path, const Counts *zeros,
                        IntakeTarget *target)
{
    const Arrival arrival = {engine, writer, path, zeros};
    Node *node = target->build ? tree_node(engine_tree(engine), target->node) : object_at(&arrival);
    if (!node || !node->object || !has_room_for_label(engine, writer->label) ||
        !module_watch_has_looked(engine, writer, &zeros->layout))
        return false;
    GPtrArray *builds = node->object->builds;
    if (!g_ptr_array_find(builds, target->build, &target->index) ||
        !is_candidate(target->build, zeros)) {
        const BuildMatch match = find_build(&arrival, node);
        if (match.needs_search || match.index == builds->len ||
            may_be_newer_than_notes(&arrival, node))
            return false;
        target->index = match.index;
    }
    target->node = node->id;
    target->build = builds->pdata[target->index];
    return layout_is_same(target->build->layout, &zeros->layout);
}

int intake_make_target(Engine *engine, const Writer *writer, const char *path, const Counts *zeros,
                       const IntakeGate *gate, IntakeTarget *target)
{
    TRY(engine_reserve(engine, counts_size(zeros)));
    g_auto(Arrival) arrival = {engine, writer, path, zeros, gate, .target = target};
    if (!module_watch_has_looked(engine, writer, &zeros->layout)) {
        TRY(prepare_to_wait(&arrival));
        module_watch_look_once(engine, writer);
        TRY(engine_reserve(engine, counts_size(zeros)));
    }
    return add_to_object(&arrival, (Change){.label = writer->label, .flags = UNLOGGED});
}

int intake_add_chunks(Engine *engine, const Writer *writer, const char *path, IntakeTarget target,
                      const IntakeChunks *dumps)
{
    uint8_t totals[2 * WIRE_NUMBER_MAX];
    const uint8_t *end =
        wire_encode(wire_encode(totals, dumps->totals.runs), dumps->totals.sum_max);
    if (engine_try(engine, (Change){.op = OP_ADD_CHUNKS,
                                    .node = target.node,
                                    .build = target.index,
                                    .label = writer->label,
                                    .kind = writer->ending,
                                    .objects = dumps->count,
                                    .data = dumps->chunks,
                                    .extra = {totals, (size_t)(end - totals)}}) < 0)
        return reject_label(engine, writer, path, (Span){NULL, 0});
    return 0;
}

void intake_log_run(Engine *engine, const Writer *writer, uint64_t objects)
{
    if (has_room_for_label(engine, writer->label))
        engine_log(engine, EVENT_RUN, writer, NULL, objects);
}

int intake_admit_file(Engine *engine, const Writer *writer, const char *path, Span image,
                      Counts *counts)
{
    const ParseError error = intake_parse_file(engine, writer, path, image, counts);
    TRY(engine_reserve(engine, image.size));
    return error.kind ? reject_unparsed(engine, writer, path, image, error)
                      : check_name(&(Arrival){engine, writer, path, counts});
}

// The age of a file tells which build it is from. That of the program that copies it does not.
static Writer writer_of_file(const Writer *writer, bool from_disk, int64_t time)
{
    Writer source = *writer;
    source.linked = from_disk ? MAX(time, 1) : INT64_MAX;
    return source;
}

static Change change_of_file(bool from_disk, int64_t time)
{
    return (Change){.ran_at = (uint64_t)time, .flags = UNLOGGED | (from_disk ? WRITTEN_OUT : 0)};
}

static int replace(const Arrival *arrival, bool from_disk, int64_t time)
{
    Node *node = NULL;
    TRY(find_or_make_object(arrival, &node));
    edit_drop_counts(arrival->engine, arrival->writer, node, EVENT_REPLACE,
                     from_disk ? KEEP_UNWRITTEN : 0);
    return merge(arrival, node, find_build(arrival, node), change_of_file(from_disk, time));
}

int intake_replace(Engine *engine, const Writer *writer, const char *path, Span image,
                   bool from_disk, int64_t time)
{
    const Writer source = writer_of_file(writer, from_disk, time);
    g_auto(Counts) counts = {0};
    g_auto(Arrival) arrival = {engine, &source, path, &counts};
    TRY(intake_admit_file(engine, &source, path, image, &counts));
    // The old counts must go in the same frame as the new ones come, so all waiting is done first.
    TRY(find_with_current_notes(&arrival, &(Node *){NULL}));
    TRY(search_for_notes(&arrival));
    return replace(&arrival, from_disk, time);
}

int intake_fill(Engine *engine, const Writer *writer, const char *path, const Counts *counts)
{
    const Writer source = writer_of_file(writer, false, 0);
    return replace(&(Arrival){engine, &source, path, counts}, false, 0);
}

// Whether the object was compiled again between the two contents. A file that was made after that
// is not the old one written over: someone has removed that, which is a reset. Waits.
static bool was_run_over(const Arrival *arrival, const Counts *before, FileTimes times)
{
    const Node *node = object_at(arrival);
    if (!node || !growth_starts_anew(before, arrival->counts) ||
        layout_is_for_pgo(&arrival->counts->layout))
        return false;
    notes_refresh(arrival->engine, node->id);
    node = object_at(arrival);
    const NotesId *on_disk = node ? &node->object->on_disk : NULL;
    return on_disk && on_disk->size && times.made <= on_disk->compiled &&
           (before->stamp != on_disk->stamp || arrival->counts->stamp == on_disk->stamp);
}

static int find_growth(const Arrival *arrival, Span earlier, FileTimes times, GBytes **growth)
{
    g_auto(Counts) before = {0};
    if (format_parse(&before, earlier).kind)
        return INTAKE_NOT_GROWN;
    if (!was_run_over(arrival, &before, times)) {
        *growth = growth_between(&before, arrival->counts);
        return *growth ? 0 : INTAKE_NOT_GROWN;
    }
    *growth = growth_over_other_build(&before, arrival->counts);
    return *growth ? 0 : reject_arrival(arrival, "a run has mixed the counts of two compilations");
}

// Each shared origin costs a tally, so a file that grows between any two commands must stop at
// that.
static bool has_room_for_origin(const Node *node)
{
    enum { UNLABELLED_TALLIES_MAX = 32 };
    if (node)
        FOR_EACH (const Build, build, node->object->builds)
            if (build_seek(build, (TallyKey){.label = DEFAULT_LABEL + 1}) >= UNLABELLED_TALLIES_MAX)
                return false;
    return true;
}

// While no engine ran, the directory may have been copied with runs that the store had not seen.
// All copies give those the same origin, so that they count once. In a copy, a file from before
// that is older than its own inode. Gives 0 for runs that only this store can have.
static Origin origin_of_unseen(const Arrival *arrival, Span image, FileTimes times)
{
    const Engine *engine = arrival->engine;
    if (!engine->inherited || times.written >= engine->started ||
        (engine->may_be_copy && times.written >= times.made) ||
        !has_room_for_origin(object_at(arrival)))
        return 0;
    const uint64_t parts[] = {engine->inherited, (uint64_t)times.written, fingerprint_of(image)};
    return fingerprint_of((Span){(const uint8_t *)parts, sizeof parts});
}

int intake_growth(Engine *engine, const char *path, Span earlier, Span image, FileTimes times)
{
    const Writer source = writer_of_file(&engine->self, true, times.written);
    g_auto(Counts) counts = {0};
    g_auto(Arrival) arrival = {engine, &source, path, &counts};
    TRY(intake_admit_file(engine, &source, path, image, &counts));
    g_autoptr(GBytes) growth = NULL;
    if (earlier.size) {
        TRY(find_growth(&arrival, earlier, times, &growth));
        TRY(intake_admit_file(engine, &source, path, span_of_bytes(growth), &counts));
    }
    Change change = change_of_file(true, times.written);
    change.shared_origin = origin_of_unseen(&arrival, image, times);
    TRY(add_to_object(&arrival, change));
    rerun_lift_marks(engine, labels_name(engine->state.labels, DEFAULT_LABEL), times.written);
    return 0;
}
