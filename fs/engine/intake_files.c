// The part of intake.h for whole files, which replace counts or have grown without gcdafs.
#include "fs/engine/arrival.h"
#include "fs/engine/edit.h"
#include "fs/engine/engine_private.h"
#include "fs/engine/notes/notes_link.h"
#include "fs/engine/notes/notes_proof.h"
#include "fs/engine/rerun.h"
#include "merge/model/growth.h"

ParseError intake_parse_file(Engine *engine, const Writer *writer, const char *path, Span image,
                             Counts *counts)
{
    const ParseError error = format_parse_file(counts, path, image);
    return error.kind == PARSE_NEEDS_NOTES && notes_find_proof(engine, writer, path, counts)
               ? NO_PARSE_ERROR
               : error;
}

int intake_admit_file(Engine *engine, const Writer *writer, const char *path, Span image,
                      Counts *counts)
{
    const ParseError error = intake_parse_file(engine, writer, path, image, counts);
    TRY(engine_reserve(engine, image.size));
    return error.kind ? intake_reject_unparsed(engine, writer, path, image, error)
                      : arrival_check_name(&(Arrival){engine, writer, path, counts});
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
    TRY(arrival_find_or_make_object(arrival, &node));
    edit_drop_counts(arrival->engine, arrival->writer, node, EVENT_REPLACE,
                     from_disk ? KEEP_UNWRITTEN : 0);
    return arrival_merge(arrival, node, arrival_find_build(arrival, node),
                         change_of_file(from_disk, time));
}

int intake_replace(Engine *engine, const Writer *writer, const char *path, Span image,
                   bool from_disk, int64_t time)
{
    const Writer source = writer_of_file(writer, from_disk, time);
    g_auto(Counts) counts = {0};
    g_auto(Arrival) arrival = {engine, &source, path, &counts};
    TRY(intake_admit_file(engine, &source, path, image, &counts));
    // The old counts must go in the same frame as the new ones come, so all waiting is done first.
    TRY(arrival_find_with_current_notes(&arrival, &(Node *){NULL}));
    TRY(arrival_search_for_notes(&arrival));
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
    const Node *node = arrival_object(arrival);
    if (!node || !growth_starts_anew(before, arrival->counts) ||
        layout_is_for_pgo(&arrival->counts->layout))
        return false;
    notes_refresh(arrival->engine, node->id);
    node = arrival_object(arrival);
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
    return *growth ? 0 : arrival_reject(arrival, "a run has mixed the counts of two compilations");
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
        !has_room_for_origin(arrival_object(arrival)))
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
    TRY(arrival_add(&arrival, change));
    rerun_lift_marks(engine, labels_name(engine->state.labels, DEFAULT_LABEL), times.written);
    return 0;
}
