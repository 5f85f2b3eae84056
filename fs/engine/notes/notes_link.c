#include "fs/engine/notes/notes_link.h"

#include "fs/engine/engine_private.h"
#include "merge/model/object_codec.h"

User notes_reader(const Node *node)
{
    return (User){node->notes.uid, node->notes.gid};
}

static void apply_with_id(Engine *engine, Change change, const NotesId *id, const Code *code)
{
    g_autoptr(GByteArray) encoded = g_byte_array_new();
    notes_id_encode(id, encoded);
    if (code)
        code_encode(code, encoded);
    change.extra = span_of(encoded);
    if (engine_reserve(engine, change.data.size + (code ? encoded->len : 0)) == 0)
        engine_apply(engine, change);
}

static Change change_of_link(const Node *node, NotesLink link)
{
    return (Change){.op = OP_NOTES,
                    .node = node->id,
                    .name = link.path,
                    .detail = link.scan_root,
                    .signature = link.signature,
                    .uid = link.uid,
                    .gid = link.gid,
                    .flags = link.withdrawn ? WITHDRAWN : 0};
}

static void set_compilation(Engine *engine, const Node *node, NotesLink link, const NotesId *id,
                            const Code *code)
{
    apply_with_id(engine, change_of_link(node, link), id, code);
}

static void set_link(Engine *engine, const Node *node, NotesLink link, const NotesId *id)
{
    set_compilation(engine, node, link, id, NULL);
}

static bool identifies(const NotesId *id, const NotesFile *file)
{
    return id->stamp == file->notes.stamp && id->size == g_bytes_get_size(file->bytes) &&
           digest_is_of(&id->file, span_of_bytes(file->bytes));
}

struct KnownNotes {
    uint64_t signature; // of the file that `on_disk` was read from
    NotesId on_disk;
    guint count;
    NotesId of_builds[]; // those whose stamp is unique
};

KnownNotes *notes_known(const Node *node)
{
    if (!node || !node->object)
        return g_new0(KnownNotes, 1);
    const GPtrArray *builds = node->object->builds;
    KnownNotes *known = g_malloc(sizeof *known + builds->len * sizeof *known->of_builds);
    *known = (KnownNotes){node->notes.signature, node->object->on_disk, 0};
    FOR_EACH (const Build, build, builds)
        if (layout_stamp_is_unique(build->layout, build->stamp))
            known->of_builds[known->count++] = build->notes;
    return known;
}

// What was learned of these very notes before counts: the sources were then nearer to what was
// compiled.
NotesId notes_identify_file(const Engine *engine, const KnownNotes *known, NotesFile *file)
{
    const NotesId *on_disk = &known->on_disk;
    if (on_disk->size && known->signature == file->signature)
        return *on_disk;
    const bool seems_stored =
        on_disk->stamp == file->notes.stamp && on_disk->size == g_bytes_get_size(file->bytes);
    const NotesId id = notes_file_study(file, engine, !seems_stored);
    for (guint i = 0; i < known->count; i++)
        if (digest_equal(&known->of_builds[i].file, &id.file))
            return known->of_builds[i];
    return on_disk->compiled == id.compiled && digest_equal(&on_disk->file, &id.file) ? *on_disk
                                                                                      : id;
}

static bool has_copy(const Object *object, const NotesId *id)
{
    FOR_EACH (const Build, build, object->builds)
        if (digest_equal(&build->notes.file, &id->file))
            return true;
    return digest_equal(&object->on_disk.file, &id->file);
}

void notes_give_to_build(Engine *engine, const Node *node, guint build, const NotesId *id,
                         Span file)
{
    apply_with_id(engine,
                  (Change){.op = OP_ADOPT_NOTES, .node = node->id, .build = build, .data = file},
                  id, NULL);
}

void notes_link(Engine *engine, Node *node, const NotesFile *file, const NotesId *id,
                const char *scan_root)
{
    const NotesLink link = {file->path,       (char *)scan_root, file->signature,
                            file->reader.uid, file->reader.gid,  node->notes.withdrawn};
    if (link.signature == node->notes.signature && g_strcmp0(scan_root, node->notes.scan_root) == 0)
        return;
    // An object file may be deleted once it is linked.
    const Code *code = file->code;
    const bool knew_more = code && !code->whole && !code->notes_are_older && node->object->code &&
                           notes_id_equal(id, &node->object->on_disk);
    Change change = change_of_link(node, link);
    if (!has_copy(node->object, id)) {
        change.data = span_of_bytes(file->packed ? file->packed : file->bytes);
        change.flags |= file->packed ? COMPRESSED : 0;
    }
    apply_with_id(engine, change, id, knew_more ? NULL : code);

    // A compiler cache can bring back the notes of a build that first ran without them.
    for (guint i = 0; i < node->object->builds->len; i++) {
        const Build *build = node->object->builds->pdata[i];
        if (!build->notes.size && build->stamp == node->object->on_disk.stamp &&
            layout_stamp_is_unique(build->layout, build->stamp))
            notes_give_to_build(engine, node, i, &node->object->on_disk, (Span){NULL, 0});
    }
}

void notes_recall(Engine *engine, Node *node, const NotesId *notes)
{
    set_link(engine, node, node->notes, notes);
}

void notes_unlink(Engine *engine, Node *node, const NotesId *notes)
{
    set_link(engine, node, (NotesLink){0}, notes ? notes : &(NotesId){0});
}

void notes_keep(Engine *engine, Node *node, const NotesId *notes, Span file, const Code *code)
{
    Change change = change_of_link(node, (NotesLink){0});
    change.data = file;
    apply_with_id(engine, change, notes, code);
}

void notes_withdraw(Engine *engine, Node *node)
{
    NotesLink link = node->notes;
    link.withdrawn = true;
    set_link(engine, node, link, &node->object->on_disk);
}

void notes_relocate(Engine *engine, Node *node, const char *path, const char *scan_root)
{
    NotesLink link = node->notes;
    link.path = (char *)path;
    link.scan_root = (char *)scan_root;
    set_link(engine, node, link, &node->object->on_disk);
}

void notes_let_go(Engine *engine, Node *node)
{
    set_link(engine, node, (NotesLink){.withdrawn = node->notes.withdrawn}, &node->object->on_disk);
}

// A look at the file that an object watches.
typedef struct {
    char *path;
    uint64_t linked_signature, signature; // as the object has it, and as it is; 0 if it is gone
    NotesFile file;
    bool is_read; // because it has changed
} NotesLook;

static void look_clear(NotesLook *look)
{
    g_free(look->path);
    notes_file_clear(&look->file);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NotesLook, look_clear)

// Steps out of the engine, and stays out.
static void begin_look(Engine *engine, const Node *node, NotesLook *look)
{
    const User reader = notes_reader(node);
    look->path = g_strdup(node->notes.path);
    look->linked_signature = node->notes.signature;
    engine_step_out_briefly(engine);
    look->signature = notes_signature(engine->home, reader, look->path);
    look->is_read = look->signature && look->signature != look->linked_signature &&
                    notes_file_read(&look->file, engine->home, reader, look->path);
}

// NULL if the object is gone, or if another thread has linked it anew meanwhile.
static Node *end_look(Engine *engine, NodeId id, const NotesLook *look)
{
    engine_step_in(engine);
    Node *node = tree_node(engine_tree(engine), id);
    return node && g_strcmp0(node->notes.path, look->path) == 0 &&
                   node->notes.signature == look->linked_signature
               ? node
               : NULL;
}

void notes_recognise_copy(Engine *engine, NodeId id)
{
    Node *node = tree_node(engine_tree(engine), id);
    if (!node || !node->notes.path)
        return;
    const bool lacks_code = !node->object->code; // as in a store of format 1
    g_auto(NotesLook) look = {0};
    begin_look(engine, node, &look);
    if (look.is_read && lacks_code)
        notes_file_study(&look.file, engine, false);
    node = end_look(engine, id, &look);
    if (!node || !look.is_read || !identifies(&node->object->on_disk, &look.file))
        return;
    NotesLink link = node->notes;
    link.signature = look.file.signature;
    set_compilation(engine, node, link, &node->object->on_disk, look.file.code);
}

NotesPresence notes_refresh(Engine *engine, NodeId id)
{
    Node *node = tree_node(engine_tree(engine), id);
    if (!node || !node->notes.path)
        return NOTES_UNKNOWN;
    const int64_t began = now();
    g_auto(NotesLook) look = {0};
    begin_look(engine, node, &look);
    node = end_look(engine, id, &look);
    NotesId notes = {0};
    if (node && look.is_read) {
        g_autoptr(KnownNotes) known = notes_known(node);
        engine_step_out_briefly(engine);
        notes = notes_identify_file(engine, known, &look.file);
        node = end_look(engine, id, &look);
    }
    if (!node) // What the other thread linked may be older than what this one saw.
        return notes_refresh(engine, id);

    node->notes_checked = began;
    if (look.is_read) {
        notes_link(engine, node, &look.file, &notes, node->notes.scan_root);
    } else if (!look.signature && look.linked_signature && node_has_builds(node)) {
        NotesLink link = node->notes; // The path stays, for when they come back.
        link.signature = 0;
        set_link(engine, node, link, &(NotesId){0});
    }
    return look.signature ? NOTES_THERE : NOTES_GONE;
}
