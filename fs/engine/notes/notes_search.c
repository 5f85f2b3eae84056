#include "fs/engine/notes/notes_search.h"

#include "fs/base/process.h"
#include "fs/engine/engine_private.h"
#include "merge/base/names.h"
#include "merge/base/places.h"

struct NotesSearch {
    uint32_t stamp;
    bool stamp_is_unique;
    int64_t began;
    NotesFile found; // those that fit, or else those of another compilation; no path if none
    bool fits;
    NotesId id;
    char *scan_root;
};

typedef struct {
    const Home *home;
    User reader;
    const Layout *layout;
    NotesSearch *search;
} Searcher;

// `known` is what the writer has said itself. The caller frees the result, which may be NULL.
static char *path_of_writer(const Writer *writer, const char *known, const char *link)
{
    return known || writer->pid == getpid() ? g_strdup(known) : process_link(writer->pid, link);
}

static bool try_place(const char *path, PlaceKind kind, void *context)
{
    const Searcher *searcher = context;
    NotesSearch *search = searcher->search;
    g_auto(NotesFile) file = {0};
    if (!notes_file_read(&file, searcher->home, searcher->reader, path))
        return false;
    const bool fits = notes_file_fits(&file, searcher->layout, search->stamp);
    if (fits || (kind != PLACE_GUESSED && !search->found.path)) {
        notes_file_clear(&search->found);
        search->found = file;
        file = (NotesFile){0};
    }
    return fits;
}

// With `only`, it looks at no other file.
static NotesSearch *search_for(Engine *engine, const char *path, const Writer *writer,
                               const Layout *layout, uint32_t stamp, const char *only)
{
    NotesSearch *search = g_new(NotesSearch, 1);
    *search = (NotesSearch){stamp, layout_stamp_is_unique(layout, stamp), now()};
    Searcher searcher = {engine->home, {writer->uid, writer->gid}, layout, search};
    const Node *node = tree_find(engine_tree(engine), path);
    g_autoptr(KnownNotes) known = notes_known(node);
    g_autofree char *watched = node ? g_strdup(node->notes.path) : NULL;
    g_autofree char *name = name_of_notes(path);
    g_autofree char *directory = path_of_writer(writer, writer->directory, "cwd");
    g_autofree char *program = path_of_writer(writer, writer->program, "exe");
    g_autofree char *chosen = g_strdup(settings_notes_directory(engine->state.live->settings));
    const PlaceClues clues = {
        .name = name,
        .top = engine->home->path,
        .top_may_be_tree = !state_has_written(&engine->state, name), // Else it is our own copy.
        .directory = directory,
        .program = program,
        .chosen = chosen,
    };

    engine_step_out_briefly(engine);
    search->fits = only ? try_place(only, PLACE_GUESSED, &searcher)
                        : (watched && try_place(watched, PLACE_NAMED, &searcher)) ||
                              places_each(&clues, try_place, &searcher);
    if (search->found.path) {
        search->scan_root = notes_file_build_directory(&search->found, engine->home);
        search->id = notes_identify_file(engine, known, &search->found);
    }
    engine_step_in(engine);
    return search;
}

NotesSearch *notes_search(Engine *engine, const char *path, const Writer *writer,
                          const Layout *layout, uint32_t stamp)
{
    return search_for(engine, path, writer, layout, stamp, NULL);
}

void notes_search_free(NotesSearch *search)
{
    notes_file_clear(&search->found);
    g_free(search->scan_root);
    g_free(search);
}

bool notes_search_succeeded(const NotesSearch *search)
{
    return search->fits;
}

static Node *file_beside(const Node *node)
{
    g_autofree char *name = name_of_notes(node->name);
    Node *beside = node_child(node->parent, name);
    return beside && beside->content ? beside : NULL;
}

bool notes_claim(Engine *engine, Node *node, const NotesSearch *search)
{
    const NotesId *on_disk = &node->object->on_disk;
    if (!search->found.path) {
        const bool kept_fit =
            on_disk->size && on_disk->stamp == search->stamp && search->stamp_is_unique;
        if (on_disk->size && !kept_fit)
            notes_unlink(engine, node, NULL);
        return kept_fit;
    }
    engine->scan_due = true;
    notes_link(engine, node, &search->found, &search->id, search->scan_root);
    node->notes_checked = search->began;
    // A copy that someone put here would hide these, and those of every later build.
    const Node *copy = search->fits ? file_beside(node) : NULL;
    if (copy)
        engine_apply(engine, (Change){.op = OP_REMOVE, .node = copy->id});
    return search->fits && on_disk->size && on_disk->stamp == search->stamp;
}

static bool read_file_beside(Engine *engine, const Node *node, NotesFile *file)
{
    const Node *beside = file_beside(node);
    return beside &&
           content_read_all(beside->content, engine->state.blobs, IMAGE_SIZE_MAX, &file->bytes) ==
               0 &&
           !notes_parse(&file->notes, span_of_bytes(file->bytes)).kind;
}

static bool lacks_notes(const Build *build)
{
    return !build->notes.size && build->layout->dialect->format->notes;
}

void notes_adopt_beside(Engine *engine, Node *node)
{
    for (guint i = 0; i < node->object->builds->len; i++) {
        const Build *build = node->object->builds->pdata[i];
        g_auto(NotesFile) file = {0};
        if (lacks_notes(build) && read_file_beside(engine, node, &file) &&
            notes_file_fits(&file, build->layout, build->stamp)) {
            const NotesId id = notes_identify(&file.notes, span_of_bytes(file.bytes));
            notes_give_to_build(engine, node, i, &id, span_of_bytes(file.bytes));
        }
    }
}

// NULL if there is no such object or build.
static const Build *build_at(const Engine *engine, NodeId id, guint index)
{
    const Node *node = tree_node(engine_tree(engine), id);
    return node && node->object && index < node->object->builds->len
               ? node->object->builds->pdata[index]
               : NULL;
}

// Waits.
static void adopt_from_disk(Engine *engine, Node *node, guint index, const Writer *writer,
                            const char *only)
{
    const NodeId id = node->id;
    const Build *build = node->object->builds->pdata[index];
    // Notes under a stamp that never changes may be those of a later compilation.
    if (!lacks_notes(build) ||
        (node->notes.path && !layout_stamp_is_unique(build->layout, build->stamp)))
        return;
    g_autofree char *path = node_path(node);
    g_autoptr(Layout) layout = layout_copy(build->layout);
    g_autoptr(NotesSearch) search = search_for(engine, path, writer, layout, build->stamp, only);
    node = tree_node(engine_tree(engine), id);
    build = build_at(engine, id, index);
    if (build && (!only || search->fits) && lacks_notes(build) && build->stamp == search->stamp &&
        layout_matches(build->layout, layout) && engine_reserve(engine, 0) == 0 &&
        notes_claim(engine, node, search))
        notes_give_to_build(engine, node, index, &node->object->on_disk, (Span){NULL, 0});
}

void notes_adopt(Engine *engine, NodeId id, const Writer *writer)
{
    for (guint i = 0; build_at(engine, id, i); i++)
        adopt_from_disk(engine, tree_node(engine_tree(engine), id), i, writer, NULL);
    if (build_at(engine, id, 0))
        notes_adopt_beside(engine, tree_node(engine_tree(engine), id));
}

static bool wants_notes(const Node *node)
{
    for (guint i = 0; node->object && !node->notes.path && i < node->object->builds->len; i++) {
        const Build *build = node->object->builds->pdata[i];
        if (lacks_notes(build) && !layout_is_for_pgo(build->layout))
            return true;
    }
    return false;
}

bool notes_are_lacking(const Engine *engine)
{
    FOR_EACH_VALUE (const Node, node, engine_tree(engine)->nodes)
        if (wants_notes(node))
            return true;
    return false;
}

GHashTable *notes_list_lacking(const Engine *engine)
{
    GHashTable *lacking =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    FOR_EACH_VALUE (const Node, node, engine_tree(engine)->nodes) {
        if (!wants_notes(node))
            continue;
        g_autofree char *origin = name_origin(node->name);
        g_autofree char *name = name_of_notes(last_component(origin));
        GArray *ids = g_hash_table_lookup(lacking, name);
        if (!ids) {
            ids = g_array_new(FALSE, FALSE, sizeof(NodeId));
            g_hash_table_insert(lacking, g_steal_pointer(&name), ids);
        }
        g_array_append_val(ids, node->id);
    }
    return lacking;
}

bool notes_offer(Engine *engine, GHashTable *lacking, User reader, const char *path)
{
    const GArray *ids = g_hash_table_lookup(lacking, last_component(path));
    const char *within = path_below(path, engine->home->path);
    if (!ids || (within && state_has_written(&engine->state, within)))
        return false;
    const Writer writer = {.pid = getpid(), .uid = reader.uid, .gid = reader.gid};
    bool taken = false;
    for (guint i = 0; i < ids->len; i++) {
        const NodeId id = g_array_index(ids, NodeId, i);
        for (guint k = 0; build_at(engine, id, k); k++)
            adopt_from_disk(engine, tree_node(engine_tree(engine), id), k, &writer, path);
        const Node *node = tree_node(engine_tree(engine), id);
        taken |= node && g_strcmp0(node->notes.path, path) == 0;
    }
    return taken;
}
