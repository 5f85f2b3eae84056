#include "fs/engine/arrival.h"

#include "fs/engine/edit.h"
#include "fs/engine/engine_private.h"
#include "fs/engine/notes/notes_link.h"
#include "merge/base/names.h"
#include "merge/counts/packing.h"
#include "merge/formats/modules.h"

#define PACKED_IMAGE_MAX (16 * MIB) // bounds the buffer that the engine keeps

void arrival_clear(Arrival *arrival)
{
    g_clear_pointer(&arrival->search, notes_search_free);
    g_bytes_unref(arrival->symbols);
}

bool build_may_take(const Build *build, const Counts *counts)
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
        if (!build_may_take(build, arrival->counts))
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

BuildMatch arrival_find_build(const Arrival *arrival, Node *node)
{
    const Counts *counts = arrival->counts;
    if (layout_is_module(&counts->layout))
        return (BuildMatch){
            module_watch_find_build(arrival->engine, arrival->writer, node->object, counts)};
    if (!layout_stamp_is_unique(&counts->layout, counts->stamp))
        return find_among_equal_stamps(arrival, node);
    const GPtrArray *builds = node->object->builds;
    for (guint i = builds->len; i-- > 0;)
        if (build_may_take(builds->pdata[i], counts))
            return (BuildMatch){i};
    return match_by_notes(arrival, node, builds->len, builds->len);
}

int arrival_prepare_to_wait(Arrival *arrival)
{
    if (!arrival->has_waited && arrival->gate && !arrival->gate->may_wait(arrival->gate->context))
        return INTAKE_WOULD_WAIT;
    arrival->has_waited = true;
    return 0;
}

Node *arrival_object(const Arrival *arrival)
{
    Node *node = tree_find(engine_tree(arrival->engine), arrival->path);
    return node && node->object ? node : NULL;
}

bool arrival_may_be_newer_than_notes(const Arrival *arrival, const Node *node)
{
    return node->notes.path && arrival->writer->linked >= node->notes_checked &&
           !layout_stamp_is_unique(&arrival->counts->layout, arrival->counts->stamp);
}

int arrival_find_with_current_notes(Arrival *arrival, Node **node)
{
    const Counts *counts = arrival->counts;
    *node = arrival_object(arrival);
    if (!*node || !arrival_may_be_newer_than_notes(arrival, *node))
        return 0;
    TRY(arrival_prepare_to_wait(arrival));
    notes_refresh(arrival->engine, (*node)->id);
    *node = arrival_object(arrival);
    return engine_reserve(arrival->engine, counts_size(counts));
}

int arrival_reserve_room(const Arrival *arrival)
{
    return engine_reserve(arrival->engine,
                          counts_size(arrival->counts) +
                              (arrival->symbols ? g_bytes_get_size(arrival->symbols) : 0));
}

int arrival_search_for_notes(Arrival *arrival)
{
    const Counts *counts = arrival->counts;
    if (!counts->layout.dialect->format->notes || !path_is_plain(arrival->path))
        return 0;
    TRY(arrival_prepare_to_wait(arrival));
    arrival->search = notes_search(arrival->engine, arrival->path, arrival->writer, &counts->layout,
                                   counts->stamp);
    if (!notes_search_succeeded(arrival->search))
        arrival->symbols =
            programs_name_functions(arrival->engine, arrival->writer, &counts->layout);
    return arrival_reserve_room(arrival);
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

int arrival_merge(const Arrival *arrival, Node *node, BuildMatch match, Change change)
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

int arrival_reject(const Arrival *arrival, const char *cause)
{
    return intake_reject(arrival->engine, arrival->writer, arrival->path, arrival->counts->image,
                         cause);
}

#define NO_PATH_OF_AN_OBJECT "not a path that an object can have"

int arrival_check_name(const Arrival *arrival)
{
    const Counts *counts = arrival->counts;
    const Format *format = format_of_name(arrival->path);
    if (format && format != counts->layout.dialect->format)
        return intake_reject_unparsed(arrival->engine, arrival->writer, arrival->path,
                                      counts->image, format_wrong_name(counts->layout.dialect));
    return format ? 0 : arrival_reject(arrival, NO_PATH_OF_AN_OBJECT);
}

int arrival_find_or_make_object(const Arrival *arrival, Node **node)
{
    const int status = edit_object_at(arrival->engine, arrival->writer, arrival->path, node);
    if (status == 0 || status == -ENOMEM)
        return status;
    return arrival_reject(
        arrival, status == -EEXIST || status == -ENOTDIR
                     ? "another kind of file has that name, or that of a directory above it"
                     : NO_PATH_OF_AN_OBJECT);
}

bool intake_has_room_for_label(const Engine *engine, const char *label)
{
    const Labels *labels = engine->state.labels;
    return !label || (labels_taken(labels) < LABELS_MAX && strlen(label) <= LABEL_SIZE_MAX) ||
           labels_find(labels, label) != NO_LABEL;
}

int arrival_add(Arrival *arrival, Change change)
{
    Node *node = NULL;
    TRY(arrival_find_with_current_notes(arrival, &node));
    const BuildMatch match =
        node ? arrival_find_build(arrival, node) : (BuildMatch){.needs_search = true};
    if (match.needs_search)
        TRY(arrival_search_for_notes(arrival));
    if (!intake_has_room_for_label(arrival->engine, change.label))
        return intake_reject_label(arrival->engine, arrival->writer, arrival->path,
                                   arrival->counts->image);
    if (!match.needs_search)
        return arrival_merge(arrival, node, match, change);
    TRY(arrival_find_or_make_object(arrival, &node));
    return arrival_merge(arrival, node, arrival_find_build(arrival, node), change);
}
