#include "fs/engine/notes/notes_link.h"

#include "fs/base/process.h"
#include "fs/engine/engine_private.h"
#include "merge/base/places.h"
#include "merge/model/object_codec.h"

static User reader_of(const Node *node)
{
    return (User){node->notes.uid, node->notes.gid};
}

static void apply_with_id(Engine *engine, Change change, const NotesId *id)
{
    g_autoptr(GByteArray) encoded = g_byte_array_new();
    notes_id_encode(id, encoded);
    change.extra = span_of(encoded);
    if (engine_reserve(engine, change.data.size) == 0)
        engine_apply(engine, change);
}

static void set_link(Engine *engine, const Node *node, NotesLink link, const NotesId *id, Span file)
{
    apply_with_id(engine,
                  (Change){.op = OP_NOTES,
                           .node = node->id,
                           .name = link.path,
                           .detail = link.scan_root,
                           .signature = link.signature,
                           .uid = link.uid,
                           .gid = link.gid,
                           .flags = link.withdrawn ? WITHDRAWN : 0,
                           .data = file},
                  id);
}

static bool identifies(const NotesId *id, const NotesFile *file)
{
    return id->stamp == file->notes.stamp && id->size == g_bytes_get_size(file->bytes) &&
           digest_is_of(&id->file, span_of_bytes(file->bytes));
}

// What was learned of these very notes before: the sources were then nearer to what was compiled.
static const NotesId *known_id(const Node *node, const NotesFile *file)
{
    const NotesId *on_disk = &node->object->on_disk;
    FOR_EACH (const Build, build, node->object->builds)
        if (layout_stamp_is_unique(build->layout, build->stamp) && identifies(&build->notes, file))
            return &build->notes;
    return on_disk->compiled == time_of(file->status.st_mtim) && identifies(on_disk, file) ? on_disk
                                                                                           : NULL;
}

void notes_link(Engine *engine, Node *node, const NotesFile *file, const char *scan_root)
{
    const NotesLink link = {file->path,       (char *)scan_root, file_signature(&file->status),
                            file->reader.uid, file->reader.gid,  node->notes.withdrawn};
    if (link.signature == node->notes.signature && g_strcmp0(scan_root, node->notes.scan_root) == 0)
        return;
    const NotesId *known = known_id(node, file);
    const NotesId id = known ? *known : notes_file_identify(file, engine);
    set_link(engine, node, link, &id, known ? (Span){NULL, 0} : span_of_bytes(file->bytes));

    // A compiler cache can bring back the notes of a build that first ran without them.
    for (guint i = 0; i < node->object->builds->len; i++) {
        const Build *build = node->object->builds->pdata[i];
        if (!build->notes.size && build->stamp == node->object->on_disk.stamp &&
            layout_stamp_is_unique(build->layout, build->stamp))
            apply_with_id(engine, (Change){.op = OP_ADOPT_NOTES, .node = node->id, .build = i},
                          &node->object->on_disk);
    }
}

void notes_recall(Engine *engine, Node *node, const NotesId *notes)
{
    set_link(engine, node, node->notes, notes, (Span){NULL, 0});
}

void notes_unlink(Engine *engine, Node *node, const NotesId *notes)
{
    set_link(engine, node, (NotesLink){0}, notes ? notes : &(NotesId){0}, (Span){NULL, 0});
}

void notes_keep(Engine *engine, Node *node, const NotesId *notes, Span file)
{
    set_link(engine, node, (NotesLink){0}, notes, file);
}

void notes_withdraw(Engine *engine, Node *node)
{
    NotesLink link = node->notes;
    link.withdrawn = true;
    set_link(engine, node, link, &node->object->on_disk, (Span){NULL, 0});
}

void notes_relocate(Engine *engine, Node *node, const char *path, const char *scan_root)
{
    NotesLink link = node->notes;
    link.path = (char *)path;
    link.scan_root = (char *)scan_root;
    // A copy of the file has other times, but what is known of its sources still holds.
    g_auto(NotesFile) file = {0};
    if (outside_signature(engine->home, reader_of(node), path) != link.signature &&
        notes_file_read(&file, engine->home, reader_of(node), path) &&
        identifies(&node->object->on_disk, &file))
        link.signature = file_signature(&file.status);
    set_link(engine, node, link, &node->object->on_disk, (Span){NULL, 0});
}

void notes_let_go(Engine *engine, Node *node)
{
    set_link(engine, node, (NotesLink){.withdrawn = node->notes.withdrawn}, &node->object->on_disk,
             (Span){NULL, 0});
}

void notes_refresh(Engine *engine, Node *node)
{
    if (!node->notes.path)
        return;
    node->notes_checked = now();
    const uint64_t signature = outside_signature(engine->home, reader_of(node), node->notes.path);
    if (signature == node->notes.signature)
        return;
    g_auto(NotesFile) file = {0};
    if (signature && notes_file_read(&file, engine->home, reader_of(node), node->notes.path)) {
        notes_link(engine, node, &file, node->notes.scan_root);
    } else if (!signature && node_has_builds(node)) {
        NotesLink link = node->notes; // the path stays, for when they come back
        link.signature = 0;
        set_link(engine, node, link, &(NotesId){0}, (Span){NULL, 0});
    }
}

// `known` is what the writer has said itself. The caller frees the result, which may be NULL.
static char *path_of_writer(const Writer *writer, const char *known, const char *link)
{
    return known || writer->pid == getpid() ? g_strdup(known) : process_link(writer->pid, link);
}

typedef struct {
    const Home *home;
    User reader;
    const Layout *layout;
    uint32_t stamp;
    NotesFile *found;
} NotesSearch;

static bool try_place(const char *path, PlaceKind kind, void *context)
{
    const NotesSearch *search = context;
    g_auto(NotesFile) file = {0};
    if (!notes_file_read(&file, search->home, search->reader, path))
        return false;
    const bool fits = notes_file_fits(&file, search->layout, search->stamp);
    if (fits || (kind != PLACE_GUESSED && !search->found->path)) {
        notes_file_clear(search->found);
        *search->found = file;
        file = (NotesFile){0};
    }
    return fits;
}

// Leaves in `found` the notes that fit, and returns true; or else those of another compilation.
static bool find_notes(Engine *engine, const Node *node, const Writer *writer, const Layout *layout,
                       uint32_t stamp, NotesFile *found)
{
    NotesSearch search = {engine->home, {writer->uid, writer->gid}, layout, stamp, found};
    if (node->notes.path && try_place(node->notes.path, PLACE_NAMED, &search))
        return true;
    g_autofree char *counts = node_path(node);
    g_autofree char *name = name_of_notes(counts);
    g_autofree char *directory = path_of_writer(writer, writer->directory, "cwd");
    g_autofree char *program = path_of_writer(writer, writer->program, "exe");
    const PlaceClues clues = {
        .name = name,
        .top = engine->home->path,
        .top_may_be_tree = !state_has_written(&engine->state, name), // Else it is our own copy.
        .directory = directory,
        .program = program,
        .chosen = settings_notes_directory(engine->state.live->settings),
    };
    return places_each(&clues, try_place, &search);
}

static Node *file_beside(const Node *node)
{
    g_autofree char *name = name_of_notes(node->name);
    Node *beside = node_child(node->parent, name);
    return beside && beside->content ? beside : NULL;
}

bool notes_claim(Engine *engine, Node *node, const Writer *writer, const Layout *layout,
                 uint32_t stamp)
{
    if (!layout->dialect->format->notes)
        return false;
    g_auto(NotesFile) found = {0};
    const bool fits = find_notes(engine, node, writer, layout, stamp, &found);
    const NotesId *on_disk = &node->object->on_disk;
    if (!found.path) {
        const bool kept_fit =
            on_disk->size && on_disk->stamp == stamp && layout_stamp_is_unique(layout, stamp);
        if (on_disk->size && !kept_fit)
            notes_unlink(engine, node, NULL);
        return kept_fit;
    }
    g_autofree char *root = notes_file_build_directory(&found, engine->home);
    engine->scan_due = true;
    notes_link(engine, node, &found, root);
    node->notes_checked = now();
    // A copy that someone put here would hide these, and those of every later build.
    const Node *copy = fits ? file_beside(node) : NULL;
    if (copy)
        engine_apply(engine, (Change){.op = OP_REMOVE, .node = copy->id});
    return fits && on_disk->size && on_disk->stamp == stamp;
}

static bool read_file_beside(Engine *engine, const Node *node, NotesFile *file)
{
    const Node *beside = file_beside(node);
    return beside &&
           content_read_all(beside->content, engine->state.blobs, IMAGE_SIZE_MAX, &file->bytes) ==
               0 &&
           !notes_parse(&file->notes, span_of_bytes(file->bytes)).kind;
}

void notes_adopt(Engine *engine, Node *node, bool search)
{
    for (guint i = 0; i < node->object->builds->len; i++) {
        const Build *build = node->object->builds->pdata[i];
        if (build->notes.size)
            continue;
        const Change adoption = {.op = OP_ADOPT_NOTES, .node = node->id, .build = i};
        g_auto(NotesFile) file = {0};
        // Notes under a stamp that never changes may be those of a later compilation.
        const bool provable =
            layout_stamp_is_unique(build->layout, build->stamp) || !node->notes.path;
        if (search && provable &&
            notes_claim(engine, node, &engine->self, build->layout, build->stamp)) {
            apply_with_id(engine, adoption, &node->object->on_disk);
        } else if (read_file_beside(engine, node, &file) &&
                   notes_file_fits(&file, build->layout, build->stamp)) {
            const NotesId id = notes_file_identify(&file, engine);
            Change with_file = adoption;
            with_file.data = span_of_bytes(file.bytes);
            apply_with_id(engine, with_file, &id);
        }
    }
}
