#include "fs/engine/notes/notes_link.h"

#include "fs/base/process.h"
#include "fs/engine/engine_private.h"
#include "merge/base/names.h"
#include "merge/model/object_codec.h"

// Of a GCOV_PREFIX below DIR that comes with GCOV_PREFIX_STRIP. Each level costs many lookups.
enum { PREFIX_DEPTH_MAX = 2 };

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

static void add_below(GPtrArray *paths, const char *directory, const char *name)
{
    if (directory)
        g_ptr_array_add(paths, g_build_filename(directory, name, NULL));
}

static void add_near_program(GPtrArray *paths, const char *cwd, const char *program,
                             const char *name)
{
    add_below(paths, cwd, name);
    g_autofree char *above = g_strdup(program);
    for (char *slash; above && (slash = strrchr(above, '/'));) {
        *slash = '\0';
        add_below(paths, *above ? above : NULL, name);
    }
}

// `known` is what the writer has said itself. The caller frees the result, which may be NULL.
static char *path_of_writer(const Writer *writer, const char *known, const char *link)
{
    return known || writer->pid == getpid() ? g_strdup(known) : process_link(writer->pid, link);
}

// The first `*certain` are the object's notes if they exist; the others only if they fit a dump.
static GPtrArray *list_candidates(const Engine *engine, const Node *node, const Writer *writer,
                                  guint *certain)
{
    g_autofree char *counts = node_path(node);
    g_autofree char *path = name_of_notes(counts);
    g_autofree char *unmangled = name_unmangle(path);
    g_autofree char *flat = *node->name == '#' ? name_unmangle(last_component(path)) : NULL;
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    if (node->notes.path)
        g_ptr_array_add(paths, g_strdup(node->notes.path));
    add_below(paths, "/", flat ? flat : unmangled);
    // Here the compiler wrote them if DIR is a build tree, unless they are our own copy.
    if (!state_has_written(&engine->state, path))
        add_below(paths, engine->home->path, path);
    *certain = paths->len;

    // GCOV_PREFIX may add directories, and GCOV_PREFIX_STRIP or -fprofile-prefix-path drop some.
    g_autofree char *cwd = path_of_writer(writer, writer->directory, "cwd");
    g_autofree char *program = path_of_writer(writer, writer->program, "exe");
    if (path_from_own_directory(unmangled))
        add_near_program(paths, cwd, program, path_from_own_directory(unmangled));
    add_below(paths, "/", path);
    int dropped = 0;
    for (const char *tail = unmangled; tail; tail = strchr(tail + 1, '/')) {
        if (dropped++ <= PREFIX_DEPTH_MAX)
            add_near_program(paths, cwd, program, tail);
        add_below(paths, settings_notes_directory(engine->state.live->settings), tail);
        add_below(paths, tail == unmangled ? NULL : "/", tail);
    }
    return paths;
}

// Leaves in `found` the notes that fit, and returns true; or else those of another compilation.
static bool find_notes(Engine *engine, const Node *node, const Writer *writer, const Layout *layout,
                       uint32_t stamp, NotesFile *found)
{
    guint certain;
    g_autoptr(GPtrArray) paths = list_candidates(engine, node, writer, &certain);
    for (guint i = 0; i < paths->len; i++) {
        g_auto(NotesFile) file = {0};
        if (!notes_file_read(&file, engine->home, (User){writer->uid, writer->gid},
                             paths->pdata[i]))
            continue;
        const bool fits = notes_file_fits(&file, layout, stamp);
        if (fits || (i < certain && !found->path)) {
            notes_file_clear(found);
            *found = file;
            file = (NotesFile){0};
        }
        if (fits)
            return true;
    }
    return false;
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
